"""Regenerate every figure and plot: python -m benchmarks [name ...]

Each benchmark runs in a process of its own, and its tables replace those in docs/. Run nothing else.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PLOTTERS = {"headline": [], "paper": ["--write"]}
"""These write their own pages and plots."""

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def run(name, *arguments):
    """Show and return what a benchmark prints."""
    print(f"\n## {name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | ONE_THREAD, text=True)
    print(output, flush=True)
    return output


def main():
    pages = {
        name: page
        for page in sorted(ROOT.glob("docs/*.md"))
        for name in re.findall(r"<!-- from (\w+) -->", page.read_text("utf-8"))
    }
    for name in sys.argv[1:] or [*pages, *PLOTTERS]:
        if name in PLOTTERS:
            run(name, *PLOTTERS[name])
        elif name in pages:
            output, marker = run(name).strip(), f"<!-- from {name} -->"
            before, _, rest = pages[name].read_text("utf-8").partition(marker)
            after = rest[rest.index("<!-- end -->") :]
            pages[name].write_text(f"{before}{marker}\n\n{output}\n\n{after}", "utf-8")
        else:
            sys.exit(f"there is no benchmark {name!r}; choose among {', '.join([*pages, *PLOTTERS])}")


main()
