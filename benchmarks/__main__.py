"""Measure every figure of the manual again, or some: python -m benchmarks [name ...]

Each benchmark runs in a process of its own. It prints all its tables, with our targets, and those that a page
of docs/ shows are replaced there. Run nothing else meanwhile.
"""

import os
import subprocess
import sys
from pathlib import Path

from . import manual

ROOT = Path(__file__).parent.parent
OTHERS = {"paper": ["--write"], "features": []}
"""With their arguments. The first writes its own page. The second times every feature beside a floor."""

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def run(name):
    """Show and return what a benchmark prints."""
    print(f"\n## {name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}", *OTHERS.get(name, [])]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | ONE_THREAD, text=True)
    print(output, flush=True)
    return output


def main():
    pages = sorted(ROOT.glob("docs/*.md"))
    shown = [name for page in pages for name in manual.benchmarks_of(page.read_text("utf-8"))]
    names = [*dict.fromkeys(shown), *OTHERS]
    if unknown := [name for name in sys.argv[1:] if name not in names]:
        sys.exit(f"there is no benchmark {unknown[0]!r}; choose among {', '.join(names)}")
    for name in sys.argv[1:] or names:
        output = run(name)
        for page in pages:
            page.write_text(manual.filled(page.read_text("utf-8"), name, output), "utf-8")


main()
