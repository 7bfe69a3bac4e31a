"""The subcommands that describe an index: info and compare."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from ..comparison.report import Report
from ..errors import require
from ..index import Index
from .inputs import placing_faults, records_of
from .output import strict_json, write_facts
from .terminal import advise_refit, progress

_PICTURES = (".png", ".svg", ".pdf")


def info(options: Namespace) -> None:
    index = Index.load(options.index)
    facts = index.info()
    facts["bytes_on_disk"] = sum(file.stat().st_size for file in os.scandir(options.index))
    if options.output == "json":
        print(strict_json(facts))
    else:
        write_facts(facts)
    advise_refit(index, options.index)


def compare(options: Namespace) -> None:
    draw = _plotter(Path(options.plot)) if options.plot else None
    index = Index.load(options.index)
    records = list(records_of(options.queries or (), index.space.name, options))
    settings = {name: getattr(options, name) for name in ("k", "sample", "candidates", "slices")}
    reports: list[Report] = []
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


def _plotter(path: Path) -> Callable[[Sequence[Report]], None]:
    """Check, before the long work, that a plot can be written at `path`."""
    if path.suffix.lower() not in _PICTURES:
        raise ValueError(f"{path}: the name of a plot must end in {', '.join(_PICTURES)}")
    if path.exists() or not path.parent.is_dir():
        raise ValueError(f"{path}: a plot needs a new file in an existing folder")
    new_figure = require("matplotlib.figure", "plot").Figure

    def draw(reports: Sequence[Report]) -> None:
        figure = new_figure((5.5 * len(reports), 8), layout="constrained")
        for report, (top, bottom) in zip(
            reports, figure.subplots(2, len(reports), squeeze=False).T, strict=True
        ):
            report.plot(top)
            report.plot(bottom, show="recall")
        with path.open("xb") as file:
            figure.savefig(file, format=path.suffix[1:])

    return draw
