"""How long a step can stay in compiled code, in the unit of `interruptibly`: one cost of an exact solve."""

from ..measures import Measures
from ..spaces.space import Batch
from .options import Options
from .state import State

_SUMMARY = 8
"""For each stored number that an exact search must first summarise."""

_BOUNDS = 4096
"""For each point of an exact query, since items are bounded many at a time."""

_SCANNED = 1024
"""A scan weighs so many pairs of a query's point and a stored number in the time of one cost."""

_ITEM, _VALUE = 8192, 16
"""For each item of a new segment, which may join a graph, and for each of its stored numbers."""


def build_work(measures: Measures) -> int:
    """Embedding `measures`, and building a search structure on their rows."""
    return len(measures) * _ITEM + measures.points.size * _VALUE


def query_work(state: State, batch: Batch, options: Options) -> int:
    """The longest step of a query, but for its solves, which are each `interruptibly` run."""
    work = points = len(batch.measures.weights)
    for run in state.segments:
        stored = run.segment.measures.points.size
        work += stored * min(options.candidates or options.k, run.size) // run.size
        if options.order and not options.candidates:
            work += stored * points // _SCANNED if run.segment.summary else stored * _SUMMARY
    return work + points * _BOUNDS if options.order else work
