"""The file of `--plot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.alignment import shortened
from ..display.pictures import Weighted, draw_neighbours
from ..errors import require
from ..index import Index, state_of
from .output import Answer

_ENDINGS = (".png", ".svg", ".pdf")
_MOST_HITS = 23


class Picture:
    """It checks, before the long work, that a plot can be written at `path`."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        if self._path.suffix.lower() not in _ENDINGS:
            raise ValueError(f"{path}: the name of a plot must end in {', '.join(_ENDINGS)}")
        if self._path.exists() or not self._path.parent.is_dir():
            raise ValueError(f"{path}: a plot needs a new file in an existing folder")
        self._figure = require("matplotlib.figure", "plot").Figure(layout="constrained")

    def of_reports(self, reports: Sequence[Any]) -> None:
        self._figure.set_size_inches(6 * len(reports), 10)
        columns = self._figure.subplots(2, len(reports), squeeze=False).T
        for report, (top, bottom) in zip(reports, columns, strict=True):
            report.plot(top).get_legend().remove()  # the one below serves both
            report.plot(bottom, show="recall")
        self._save()

    def check_queries(self, index: Index, count: int) -> None:
        if index.space.style.kind == "names":
            raise ValueError(f"--plot draws diagrams, clouds and histograms, and not {index.space.name}")
        if count != 1:
            raise ValueError("--plot draws one query and its hits; give exactly one")

    def of_neighbours(self, index: Index, query: Any, answer: Answer) -> None:
        hits, space = answer.hits[:_MOST_HITS], index.space
        batch = space.read([query, *(index[hit.id] for hit in hits)], state_of(index).domain)
        measures = [batch.measures.span(at, at + 1) for at in range(len(batch.measures))]
        items = [Weighted(space.labels(own.points, batch.domain), own.weights) for own in measures]
        titles = [f"{shortened(str(hit.id), 20)} ({answer.measure} {hit.distance:.4g})" for hit in hits]
        draw_neighbours(self._figure, items, [f"Query: {answer.query}", *titles], space.style)
        self._save()

    def _save(self) -> None:
        with self._path.open("xb") as file:
            self._figure.savefig(file, format=self._path.suffix[1:], bbox_inches="tight")
