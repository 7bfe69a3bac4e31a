"""Measure TSW's neighbours against the exact ones."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...errors import require
from ..options import add_index, add_layout, count, integers
from ..output import strict_json
from ..terminal import progress

_PICTURES = (".png", ".svg", ".pdf")


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("--queries", action="append", metavar="INPUT", help="the queries (default: a sample of the index)")
    add("--sample", type=count, default=100, metavar="N", help="the size of that sample (default: 100)")
    add("-k", type=count, default=10, help="the number of neighbours for recall (default: 10)")
    add("--order", type=float, action="append", metavar="P", help="an order to report (default: 1 and 2)")
    add("--candidates", type=integers, action="extend", metavar="N,N", help="default: k to 100 k")
    add("--plot", metavar="FILE", help="draw ranks and recall into a new .png, .svg or .pdf file")
    add("--output", choices=("table", "json"), default="table", help="default: table")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--slices", type=integers, action="extend", metavar="N,N", help="the numbers of trees to try")
    add("--no-refit", dest="slices", action="store_const", const=[], help="try no other trees")
    add_layout(parser)


def run(options: Namespace) -> None:
    from ...index import Index
    from ..catalogue import Catalogue
    from ..inputs import placing_faults
    from ..queries import QueryFiles

    draw = _plotter(Path(options.plot)) if options.plot else None
    index = Index.load(options.index)
    records = list(QueryFiles(Catalogue(index, options.index), options))
    settings = {name: getattr(options, name) for name in ("k", "sample", "candidates", "slices")}
    reports = []
    for order in options.order or (1, 2):
        with placing_faults([record.where for record in records]):
            queries = [record.item for record in records] if options.queries else None
            reports.append(index.compare(queries, order=order, progress=progress, **settings))
        if options.output == "table":
            print("\n" * (len(reports) > 1) + reports[-1].table(), flush=True)
    if options.output == "json":
        print(strict_json([report.to_dict() for report in reports]))
    if draw:
        draw(reports)


def _plotter(path: Path) -> Callable[[Sequence[Any]], None]:
    """Check, before the long work, that a plot can be written at `path`."""
    if path.suffix.lower() not in _PICTURES:
        raise ValueError(f"{path}: the name of a plot must end in {', '.join(_PICTURES)}")
    if path.exists() or not path.parent.is_dir():
        raise ValueError(f"{path}: a plot needs a new file in an existing folder")
    new_figure = require("matplotlib.figure", "plot").Figure

    def draw(reports: Sequence[Any]) -> None:
        figure = new_figure((5.5 * len(reports), 8), layout="constrained")
        for report, (top, bottom) in zip(
            reports, figure.subplots(2, len(reports), squeeze=False).T, strict=True
        ):
            report.plot(top)
            report.plot(bottom, show="recall")
        with path.open("xb") as file:
            figure.savefig(file, format=path.suffix[1:])

    return draw
