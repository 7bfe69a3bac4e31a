"""What `Index.compare` found, as numbers, text and a plot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from ..base.alignment import aligned
from ..base.checks import check_choice
from ..display.pictures import new_axes
from ..measures import Array

GOAL = 0.99
"""The recall for which a report gives the number of candidates."""

_DASHES = "-", ":", "-", "--"


@dataclass(frozen=True, eq=False)
class Trial:
    """How one set of trees ranks the true neighbours."""

    trees: str
    ranks: Array
    """For each query, the rank of TSW's nearest item under the exact distance. Ties share the best rank."""
    recall: dict[int, float]
    """For each number of candidates, the share of the true k nearest that a search with that many finds."""
    candidates: int | None
    """The fewest that give a recall of 0.99, or None if that is more than were tried."""
    seconds: dict[str, float]
    """The mean time of a query on one thread: "tsw", "candidates" (that many) and "exact"."""


class Effort(NamedTuple):
    """The share of TSW's own k nearest that an approximate back end finds, and its time for a query."""

    recall: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Report(Trial):
    """The `Trial` of an index as it is, with those of trees grown anew on its items."""

    order: float
    k: int
    items: int
    refits: Sequence[Trial]
    refit_helps: bool | None
    """Do new trees of the same settings find clearly more neighbours? None if they were not tried."""
    efforts: dict[float, Effort]
    """Empty for an exact back end."""

    @property
    def distance(self) -> str:
        """The name of the exact distance."""
        note: dict[float, str] = {
            1: ' (the TSW paper\'s "W₂", whose 2 names the norm)',
            2: " (the usual W₂, not the TSW paper's)",
            np.inf: " (the bottleneck distance)",
        }
        return f"Wasserstein of order {self.order:g}{note.get(self.order, '')}"

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain JSON values."""
        found = {"distance": self.distance, **asdict(self)}
        if self.order == np.inf:
            found["order"] = "Infinity"
        for trial in (found, *found["refits"]):
            trial["ranks"] = trial["ranks"].tolist()
            trial["recall"] = [{"candidates": n, "recall": share} for n, share in trial["recall"].items()]
        found["efforts"] = [{"effort": effort, **own._asdict()} for effort, own in self.efforts.items()]
        return found

    def table(self) -> str:
        """A column for each set of trees."""
        trials = self._named()
        columns = [_cells(trial, self.k) for trial in trials.values()]
        rows = [["", *trials], *([name, *(cells[name] for cells in columns)] for name in columns[0])]
        lines = [f"TSW against {self.distance}", f"{len(self.ranks):,} queries, {self.items:,} items", ""]
        lines += [*_aligned(rows), "", *(f"{name}: {trial.trees}" for name, trial in trials.items())]
        if self.refit_helps is not None:
            lines.append("A refit would help." if self.refit_helps else "A refit would not clearly help.")
        if self.efforts:
            rows = [[f"{e:g}", f"{own.recall:.3f}", _time(own.seconds)] for e, own in self.efforts.items()]
            lines += ["", *_aligned([["Effort", f"Recall of TSW's {self.k} nearest", "Time a query"], *rows])]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.table()

    def plot(self, ax: Any = None, *, show: str = "ranks") -> Any:
        """Draw the "ranks" or the "recall" of each set of trees on matplotlib axes, and return the axes."""
        check_choice("show", show, ("ranks", "recall"))
        ax, trials = new_axes(ax), self._named()
        worst = max(10, *(trial.ranks.max() for trial in trials.values()))
        for (name, trial), dashes in zip(trials.items(), cycle(_DASHES), strict=False):
            # A refit often has the same curve, so that of the present trees is a wide band behind it.
            style: dict[str, Any] = {"linewidth": 6, "markersize": 11, "alpha": 0.4} if trial is self else {}
            style |= {"label": f"{name}: {trial.trees}", "linestyle": dashes}
            if show == "ranks":
                steps = np.unique([1, *trial.ranks, worst])
                ax.step(steps, [np.mean(trial.ranks <= rank) for rank in steps], where="post", **style)
            else:
                ax.plot(list(trial.recall), list(trial.recall.values()), marker="o", **style)
        if show == "ranks":
            ax.set(xlabel="True rank of TSW's nearest item", ylabel="Share of queries at that rank or better")
        else:
            ax.set(xlabel="Candidates", ylabel=f"Recall of the true {self.k} nearest")
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter("")
        ax.set_title(self.distance.replace(" (", "\n("), fontsize="medium")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), fontsize="small", frameon=False)
        return ax

    def _named(self) -> dict[str, Trial]:
        return {"Now": self, **{f"Refit {at}": trial for at, trial in enumerate(self.refits, 1)}}


def _cells(trial: Trial, k: int) -> dict[str, str]:
    enough = trial.candidates
    return {
        "TSW's nearest is the true nearest": f"{np.mean(trial.ranks == 1):.0%}",
        "Its mean true rank": f"{trial.ranks.mean():,.1f}",
        "Its worst true rank": f"{trial.ranks.max():,}",
        **{f"Recall of {k} with {n:,} candidates": f"{share:.3f}" for n, share in trial.recall.items()},
        f"Candidates for a recall of {GOAL}": f"{enough:,}" if enough else f"over {max(trial.recall):,}",
        "Time a query, TSW": _time(trial.seconds["tsw"]),
        "Time a query, with those candidates": _time(trial.seconds["candidates"]) if enough else "-",
        "Time a query, exact": _time(trial.seconds["exact"]),
    }


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms"


def _aligned(rows: list[list[str]]) -> list[str]:
    return aligned(rows, right=range(1, len(rows[0])))
