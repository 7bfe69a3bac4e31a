"""Compiling, or loading from the cache, every kernel that an index can come to need.

Which kernels run depends on the sizes of items and segments, so a scratch index with the same settings is
taken through all of those. tests/core/test_warm_up.py checks that long histories then need no other.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..backends.choice import is_exact
from ..backends.dense import without_rows
from ..base.rows import SparseRows
from ..domains import Domain
from ..errors import ItemError
from ..spaces.diagrams.space import Diagrams
from ..spaces.documents.space import Documents
from ..storage import Bundle
from ..transport.metrics.euclidean import LARGE_QUERY
from . import answers, pairs, postings, queries, snapshot
from .distances import Wasserstein
from .ingestion import labelled_chunks
from .request import TSW, Request
from .segmenting import TAIL
from .state import State
from .writer import Writer

_SMALL, _LARGE = 6, 300
"""How many points the made-up items have."""

_MANY = 600


def warm_up(state: State) -> None:
    """A saved index may have other trees than its next growth will choose, so both are tried."""
    rng, empty = np.random.default_rng(0), state.space.empty_domain()
    families = [state.trees] if state.trees or not state.family else [None, state.family]
    for domain, trees in product(state.space.possible_domains(state.domain), families):
        scratch = State(state.space, empty, trees, state.backend, 0)
        used = _exercise(scratch, domain, rng)
        if state.backend == "auto" and _has_sparse_rows(used):  # other items may get either back end
            for backend in "inverted", "dense":
                _exercise(replace(scratch, backend=backend), domain, rng)
    _prepare(state)


def _has_sparse_rows(state: State) -> bool:
    return isinstance(state.grown().rows(state.layout.segments[0].measures.span(0, 1)), SparseRows)


def _exercise(state: State, domain: Domain, rng: np.random.Generator) -> State:
    """Grow, change and search an empty `state`, with items that would suit `domain`."""
    space, writer = state.space, Writer(state, None)
    small, large = space.examples(_MANY, _SMALL, domain, rng), space.examples(4, _LARGE, domain, rng)
    long_query = space.examples(1, LARGE_QUERY, domain, rng)
    for items in small[:4], small[4 : 2 * TAIL], small, large:  # so the first few come twice
        writer.insert(labelled_chunks(space, items, None, None), replacing=False, skip_empty=True)
        _search(writer.state, items[:4])
    queries.query_many(writer.state, long_query, Request(Wasserstein(1.0), 1, skip_empty=True))
    space.metric(writer.state.domain).warm_up(writer.state.layout.segments[0].measures.span(0, 1))
    _prepare(writer.state)
    space.read(small[_MANY // 2 :], writer.state.domain, skip_empty=True)  # many texts are split together
    postings.pack(writer.state)
    _search(_as_if_large(snapshot.deserialise(*snapshot.pickled(writer.state))), small[:1])
    for distance in TSW, Wasserstein(1.0):
        _unless_empty(distance.matrix, writer.state, small[:2], None)
    pairs.groups(writer.state, Request(TSW, None, radii=np.zeros(())))
    writer.delete(list(writer.state.ids())[::2])
    writer.compact()
    return writer.state


def _as_if_large(state: State) -> State:
    """A large segment of the dense back end keeps no whole rows."""
    segments = []
    for live in state.segments:
        search = live.segment.search
        search = Bundle(without_rows(search)) if live.segment.backend == "dense" else search
        segments.append(replace(live, segment=replace(live.segment, search=search)))
    return replace(state, segments=tuple(segments))


def _search(state: State, items: list[Any]) -> None:
    orders = [1.0, 2.0, np.inf] if isinstance(state.space, Diagrams) else [1.0, 2.0]
    requests = [Request(distance, 3) for distance in (TSW, *map(Wasserstein, orders))]
    requests.append(Request(TSW, _MANY // 2))  # many candidates are re-ranked in batches
    if not is_exact(state.backend):  # with little effort, it does not scan even a small segment
        requests.append(Request(TSW, 1, effort=1e-6))
    for request in requests:
        queries.query_many(state, items, request._replace(skip_empty=True))
    for item, order in product(items, orders[::2]):  # orders 1 and 2 share the kernels of plans
        _unless_empty(partial(state.space.explain, order=order), item, item)
    if isinstance(state.space, Documents):
        answers.search_many(state, items, requests[0], explain=True)


def _unless_empty(function: Callable[..., Any], *arguments: Any) -> None:
    """An example may have only words whose weight is 0."""
    with suppress(ItemError):
        function(*arguments)


def _prepare(state: State) -> None:
    """Read and check the index's own arrays, as its first queries would."""
    if state.segments:
        first = next(state.ids())
        queries.query(state, state.item(first), Request(TSW, 1, without=first if len(state) > 1 else None))
        if isinstance(state.space, Documents):
            answers.search(state, state.item(first), Request(TSW, 1), explain=False)
