"""The index: the one object that users hold."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from . import storage
from .base.checks import check_choice, whole_number
from .base.lazy import lazy
from .base.progress import tracked
from .base.threads import in_this_thread, off_main_thread, thread_limit
from .comparison.measuring import compare
from .comparison.report import Report
from .core import queries, snapshot
from .core.groups import warn_if_split
from .core.ingestion import labelled_chunks, skips_empty, whole
from .core.metadata import checked_changes, with_metadata
from .core.records import Id, checked_ids
from .core.request import one_radius, parse_distance, parse_pairing, parse_request
from .core.state import State
from .core.writer import Writer
from .hits import Hits
from .measures import Array
from .pairs import Pairs
from .registry import BACKENDS, FAMILIES, NAMED_TREES, resolve
from .spaces.space import Space
from .storage.folder import PathLike
from .trees.family import Family

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Index:
    """Items of one `space`, searchable by tree-sliced (TSW) or exact Wasserstein distance.

    `trees` is a family or its name; None takes the best for the space and the items. `backend="auto"` picks
    an exact one. `spill` is a folder for finished segments, so that a large build stays out of memory.
    Any number of threads may query while others change the index; every change is all or nothing.
    """

    def __init__(
        self,
        space: Space,
        *,
        trees: Family | str | None = None,
        backend: str = "auto",
        seed: int = 0,
        spill: PathLike | None = None,
    ) -> None:
        if not isinstance(space, Space):
            raise TypeError(f"space is {space!r}; it must be a space, such as Documents() or Diagrams()")
        check_choice("backend", backend, BACKENDS)
        seed = whole_number("seed", seed, 0)
        self._open(State(space, space.empty_domain(), _family(trees), backend, seed), spill, {})

    def _open(self, state: State, spill: PathLike | None, seen: dict[str, str]) -> Self:
        self._state, self._spill, self._seen, self._lock = state, spill, seen, threading.Lock()
        _indexes.add(self)
        return self

    @contextmanager
    def _writing(self, threads: int | None = None) -> Iterator[Writer]:
        with self._lock, thread_limit(threads):
            writer = working_copy(self)
            yield writer
            self._state = writer.state

    @property
    def space(self) -> Space:
        return self._state.space

    @property
    def trees(self) -> Family | None:
        """The family in use, or that was asked for."""
        return self._state.known_family

    @property
    def backend(self) -> str:
        return self._state.backend

    @property
    def ids(self) -> list[Id]:
        """In the order of insertion."""
        return list(self._state.ids())

    def __len__(self) -> int:
        return len(self._state)

    def __iter__(self) -> Iterator[Id]:
        return iter(self.ids)

    def __contains__(self, id: object) -> bool:
        return id in self._state

    def __getitem__(self, id: Id) -> Any:
        """The stored item, in a form that serves as a query."""
        return self._state.item(id)

    def metadata(self, id: Id) -> Any:
        return self._state.metadata(id)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} items in the space {self.space.name!r}>"

    def info(self) -> dict[str, Any]:
        """Sizes and settings, as plain JSON values."""
        return self._state.info()

    def fit(self, sample: Any) -> Self:
        """Grow the trees of an empty index on `sample`, which is not stored, and fix them until `refit`."""
        with self._writing() as writer:
            in_this_thread(writer.fit, sample)
        return self

    def insert(
        self,
        items: Any,
        ids: Iterable[Id] | None = None,
        metadata: Iterable[Any] | None = None,
        *,
        replace: bool = False,
        on_empty: str = "raise",
        threads: int | None = None,
    ) -> list[Any]:
        """Add a batch, or a stream, and return its ids: by default 0, 1, 2, …, never reused.

        `metadata` has a JSON value for each item. With `replace`, an item takes the id of an earlier one,
        which is deleted. With `on_empty="skip"`, an item that has no points is left out, and its id is None.
        """
        skip_empty = skips_empty(on_empty)
        with self._writing(threads) as writer:
            labelled = labelled_chunks(self.space, items, ids, metadata)
            total = len(items) if isinstance(items, list | tuple) else None
            with closing(tracked(labelled, "Inserting", "items", total, lambda chunk: chunk.size)) as chunks:
                given = in_this_thread(writer.insert, chunks, replace, skip_empty)
            writer.coverage.warn(stacklevel=2)  # where warnings are errors, nothing is inserted
            warn_if_split(self._state.segments, writer.state.segments, stacklevel=2)
        return given

    def delete(self, ids: Iterable[Id]) -> None:
        """Remove items. An unknown id raises `KeyError`. `compact` erases all trace of them."""
        with self._writing() as writer:
            in_this_thread(writer.delete, checked_ids(ids))

    def set_metadata(self, ids: Iterable[Id], metadata: Iterable[Any]) -> None:
        """Replace the metadata of stored items, which keep their places. An unknown id raises `KeyError`."""
        changes = checked_changes(ids, metadata)
        with self._writing() as writer:
            writer.state = with_metadata(writer.state, changes)

    def refit(self, trees: Family | str | None = None) -> None:
        """Grow new trees from the stored items, of another family if one is given. TSW distances change."""
        with self._writing() as writer:
            off_main_thread(writer.refit, _family(trees))

    def compact(self) -> None:
        """Erase deleted items, and merge segments. No distance between stored items changes."""
        with self._writing() as writer:
            off_main_thread(writer.compact)

    def query(
        self,
        item: Any,
        k: int | None = 10,
        *,
        distance: str = "tsw",
        order: float | None = None,
        candidates: int | None = None,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        radius: float | None = None,
        effort: float | None = None,
    ) -> Hits:
        """The `k` nearest items, among the stored ids of `only` and within `radius` if those are given.

        `where` is a filter on metadata, such as `{"label": "cars", "year": {"$gte": 2020}}`.
        `distance="wasserstein"` gives the true nearest at `order` (1 by default), or with `candidates` the
        best of that many of TSW's nearest. On an approximate back end, more `effort` buys recall with time.
        """
        radius = None if radius is None else one_radius(radius)
        request = parse_request(
            k,
            distance=distance,
            order=order,
            candidates=candidates,
            only=only,
            where=where,
            radius=radius,
            effort=effort,
        )
        return queries.query(self._state, item, request)

    def query_many(
        self,
        items: Any,
        k: int | None = 10,
        *,
        distance: str = "tsw",
        order: float | None = None,
        candidates: int | None = None,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        radius: float | Iterable[float] | None = None,
        effort: float | None = None,
        on_empty: str = "raise",
        threads: int | None = None,
    ) -> list[Hits]:
        """`query` for each item of a batch, on all cores or on `threads`. Each may have its own `radius`.

        With `on_empty="skip"`, an item that has no points gets no hits.
        """
        request = parse_request(
            k,
            distance=distance,
            order=order,
            candidates=candidates,
            only=only,
            where=where,
            radius=radius,
            effort=effort,
            on_empty=on_empty,
        )
        with thread_limit(threads):
            return queries.query_many(self._state, items, request)

    def query_radius(self, item: Any, radius: float, **options: Any) -> Hits:
        """Every item within `radius`, inclusive. The options are those of `query`."""
        return self.query(item, None, radius=one_radius(radius), **options)

    def neighbors(self, id: Id, k: int | None = 10, *, radius: float | None = None, **options: Any) -> Hits:
        """The `k` nearest to a stored item, without itself. The options are those of `query`."""
        state, radius = self._state, None if radius is None else one_radius(radius)
        request = parse_request(k, radius=radius, **options)._replace(without=checked_ids([id])[0])
        return queries.query(state, state.item(id), request)

    def pairs(
        self,
        radius: float,
        *,
        distance: str = "tsw",
        order: float | None = None,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> Pairs:
        """Every pair of stored items within `radius`, inclusive, once. It is exact on every back end."""
        from .core.pairs import pairs

        with thread_limit(threads):
            return off_main_thread(pairs, self._state, parse_pairing(radius, distance, order, only, where))

    def groups(
        self,
        radius: float,
        *,
        distance: str = "tsw",
        order: float | None = None,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> list[list[Id]]:
        """The sets of ids that `pairs` connect, the largest first, each in the order of insertion.

        The pairs are not kept, so memory does not grow with their number.
        """
        from .core.pairs import groups

        with thread_limit(threads):
            return off_main_thread(groups, self._state, parse_pairing(radius, distance, order, only, where))

    def search(
        self,
        question: Any,
        k: int | None = 10,
        *,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        explain: bool = False,
    ) -> Hits:
        """The `k` documents that best answer a question, among those that `only` and `where` allow.

        The distance, from 0 to 1, is that of relaxed tree transport: the share of the question that a
        document leaves unanswered. One that meets none of it is no hit. `explain` fills `hits.matches`.
        """
        return self._answers.search(self._state, question, parse_request(k, only=only, where=where), explain)

    def search_many(
        self,
        questions: Any,
        k: int | None = 10,
        *,
        only: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        explain: bool = False,
        threads: int | None = None,
    ) -> list[Hits]:
        """`search` for each question of a batch, on all cores or on `threads`."""
        with thread_limit(threads):
            return self._answers.search_many(
                self._state, questions, parse_request(k, only=only, where=where), explain
            )

    def rank(self, question: Any, texts: Any, k: int | None = 10, *, explain: bool = False) -> Hits:
        """`search` among `texts` that are not stored, such as the passages of a hit. Ids are their positions.

        Words are as rare as they are in the index and the `texts` together.
        """
        request, texts = parse_request(k), whole(self.space, texts)
        return off_main_thread(self._answers.rank, self._state, question, texts, request, explain)

    @lazy
    def _answers(self) -> Any:
        """The module is slow to import, and an import statement would be slow for each question."""
        from .core import answers

        return answers

    def embed(self, items: Any) -> "csr_array":
        """A row for each item. The ℓ1 distance between two is their TSW, whether or not they are stored.

        Rows compare until the index next changes.
        """
        from .core.embed import embedded

        return off_main_thread(embedded, self._state, whole(self.space, items))

    @property
    def columns(self) -> int:
        """The most columns that `embed` can give, for any items, until the index next changes."""
        from .core.embed import most_columns

        return most_columns(self._state)

    def pairwise(
        self,
        a: Any = None,
        b: Any = None,
        *,
        distance: str = "tsw",
        order: float | None = None,
        threads: int | None = None,
    ) -> Array:
        """The distances from each of `a`, by default the stored items, to each of `b`, by default `a`."""
        matrix = parse_distance(distance, order).matrix
        a, b = (None if items is None else whole(self.space, items) for items in (a, b))
        with thread_limit(threads):
            return off_main_thread(matrix, self._state, a, b)

    def compare(self, queries: Any = None, **options: Any) -> Report:
        """How well TSW ranks the true neighbours of `queries`, or of sampled items.

        `tswindex.comparison.measuring.compare` describes the options.
        """
        return compare(self._state, self._spill, queries, **options)

    def warm_up(self) -> None:
        """Compile, or load, all that this index can need, so that no later query or change pauses for it."""
        from .core.warm_up import warm_up

        off_main_thread(warm_up, self._state)

    def has_newer_save(self, path: PathLike) -> bool:
        """Whether the index at `path` is another than this one last loaded from there, or saved there."""
        return storage.has_newer_save(path, self._seen)

    def save(self, path: PathLike, *, overwrite: bool | None = None) -> None:
        """Write what changed to the folder `path`, and commit it at once.

        An index that is already there is replaced only if it is as this one last loaded or saved it, or with
        `overwrite=True`; never with `overwrite=False`. Anything else at `path` is never touched.
        """
        with self._lock:
            snapshot.save(self._state, path, self._seen, overwrite)

    @classmethod
    def load(cls, path: PathLike, *, spill: PathLike | None = None) -> Self:
        """Open a saved index. Its files are mapped, and each array is verified before its first use."""
        seen: dict[str, str] = {}
        return cls.__new__(cls)._open(snapshot.deserialise(*storage.load(path, seen)), spill, seen)

    def copy(self) -> Self:
        """An index that starts equal to this one and shares its memory. Changing either leaves the other."""
        return type(self).__new__(type(self))._open(self._state, self._spill, dict(self._seen))

    __copy__ = copy

    def __getstate__(self) -> tuple[Any, ...]:
        return snapshot.pickled(self._state), self._spill, dict(self._seen)

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        self._open(snapshot.deserialise(*pickled[0]), *pickled[1:])


def state_of(index: Index) -> State:
    """What `index` holds now, for the other parts of this package."""
    return index._state


def set_reading(index: Index, reading: Mapping[str, Any]) -> None:
    """Change `State.reading`. If it is the same, so is the state."""
    if json.dumps(reading, sort_keys=True) != json.dumps(index._state.reading, sort_keys=True):
        with index._writing() as writer:
            writer.state = replace(writer.state, reading=reading)


def working_copy(index: Index) -> Writer:
    """A writer that starts from what `index` holds now. Its changes do not reach the index."""
    return Writer(index._state, index._spill)


def _family(trees: Any) -> Family | None:
    if trees is None or isinstance(trees, Family):
        return trees
    check_choice("trees", trees, NAMED_TREES)
    return resolve(FAMILIES[trees])()


_indexes: WeakSet[Index] = WeakSet()


def _unlock() -> None:
    """A forked child lacks the threads that held locks, and their changes had not taken effect."""
    for index in _indexes:
        index._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)
