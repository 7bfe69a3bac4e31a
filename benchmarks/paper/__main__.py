"""Reproduce the paper's experiments, and with --write put the tables and plots into docs/paper.md."""

import argparse
import io
import re
from contextlib import redirect_stdout
from pathlib import Path

from .. import harness
from . import experiments

DOCS = Path(__file__).parents[2] / "docs"
NAMES = ("documents", "diagrams", "trees", "change")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="random splits (the paper has 100)")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    for name in options.only:
        try:
            with redirect_stdout(io.StringIO()) as tables:
                figure = getattr(experiments, name)(options.repeats)
        except harness.Unavailable as error:
            print(f"Skipped {name}: no {error}")
            continue
        print(f"\n## {name.title()}\n{tables.getvalue()}", end="", flush=True)
        if options.write:
            figure.savefig(DOCS / "images" / f"paper-{name}.png", dpi=80)
            page = DOCS / "paper.md"
            between = f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
            text = re.sub(between, f"{tables.getvalue()}\n", page.read_text("utf-8"), count=1)
            page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
