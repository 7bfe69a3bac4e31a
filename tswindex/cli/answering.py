"""Searching for a stream of queries, and writing the answers."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, cast

from ..base.progress import tracked
from ..core.origins import stored_origins
from ..core.records import Id
from ..errors import ItemError
from ..formats.records import Record
from ..hits import Hits, shown_metadata
from ..index import Index, state_of
from .catalogue import Catalogue
from .filters import shown_fields
from .output import WRITERS, Answer, Hit, measure_name, snippet_of
from .pictures import Picture
from .terminal import Reported, say

_BATCH = 128
"""Queries are searched this many at a time, so that a file of any length streams."""

_LONG_FILES = 5
"""So many long files that are not among the hits are looked through for a better passage."""

Search = Callable[[list[Record]], list[Hits]]
Describe = Callable[[Record, Hits], Answer]


def answer_queries(index: Index, queries: Iterable[Record], options: Namespace, **settings: Any) -> None:
    """Write the nearest items to each query, under the `settings` of `Index.query_many`."""
    order, measure = settings.get("order") or 1, measure_name(settings)
    picture = Picture(options.plot) if getattr(options, "plot", None) else None
    if picture:
        queries = list(islice(queries, 2))
        picture.check_queries(index, len(queries))

    def search(records: list[Record]) -> list[Hits]:
        if getattr(options, "neighbors", None):
            return [index.neighbors(cast(Id, record.id), **settings) for record in records]
        return index.query_many([record.item for record in records], **settings)

    def describe(query: Record, hits: Hits) -> Answer:
        others = len(index) - bool(getattr(options, "neighbors", None))
        if (
            others
            and not len(hits)
            and all(settings.get(name) is None for name in ("radius", "only", "where"))
        ):
            say(
                f"Every item is infinitely far from {query.where}; see --infinite in 'tswindex build --help'."
            )
        if index.space.name != "documents":
            hits.dropped = ()  # a warning has listed them, and they are no words
        found = _plain_hits(hits)
        for rank, hit in enumerate(found if options.explain else ()):
            moves = index.space.explain(query.item, index[hit.id], order=order)
            found[rank] = hit._replace(moves=[move._asdict() for move in moves])
        answer = _answer(query, hits, measure, found)
        if picture:
            picture.of_neighbours(index, query.item, answer)
        return answer

    _write(index, queries, options, search, describe)


def answer_questions(
    catalogue: Catalogue, questions: Iterable[Record], options: Namespace, **settings: Any
) -> None:
    """Write the documents that answer each question, under the `settings` of `Index.search_many`."""
    from .passages import with_passage  # `query` need not load what answers questions

    index, only = catalogue.index, settings.pop("only", None)
    long_files = {id for id, _ in stored_origins(state_of(index), "long")}
    long_files = long_files if only is None else long_files.intersection(only)

    def search(records: list[Record]) -> list[Hits]:
        texts = [record.item for record in records]
        return index.search_many(texts, only=only, explain=options.explain, **settings)

    def describe(question: Record, hits: Hits) -> Answer:
        found = _plain_hits(hits)
        if others := long_files.difference(hits.ids):
            among: dict[str, Any] = settings | {"k": _LONG_FILES, "only": others, "explain": options.explain}
            found += _plain_hits(index.search(question.item, **among))
        found = [with_passage(catalogue, hit, question.item) for hit in found]
        found.sort(key=lambda hit: hit.distance)
        return _answer(question, hits, "unanswered", found[: settings["k"]])

    _write(catalogue.index, questions, options, search, describe)


def _write(
    index: Index, queries: Iterable[Record], options: Namespace, search: Search, describe: Describe
) -> None:
    """A faulty query is named and the others are answered; the command then fails."""
    if options.explain and options.output == "csv":
        raise ValueError("--explain needs --output table or jsonl")
    show = shown_fields(options, index)
    faults: list[Record] = []
    typed = "-" in getattr(options, "queries", ()) and sys.stdin.isatty()  # so answer each line at once
    answers = (describe(*found) for found in _searched(iter(queries), 1 if typed else _BATCH, search, faults))
    WRITERS[options.output](
        answers if sys.stdout.isatty() else tracked(answers, "Searching", "queries"), show
    )
    if faults:
        raise Reported


def _searched(
    queries: Iterator[Record], size: int, search: Search, faults: list[Record]
) -> Iterator[tuple[Record, Hits]]:
    while batch := list(islice(queries, size)):
        while batch:
            try:
                yield from zip(batch, search(batch), strict=True)
                break
            except ItemError as error:
                faults.append(batch.pop(error.position))
                say(f"tswindex: {faults[-1].where}: {error.reason}")


def _plain_hits(hits: Hits) -> list[Hit]:
    rows = zip(hits.ids, hits.distances.tolist(), hits.metadata, strict=True)
    found = [Hit(id, distance, metadata) for id, distance, metadata in rows]
    for rank, matches in enumerate(hits.matches or ()):
        found[rank] = found[rank]._replace(matches=[match._asdict() for match in matches])
    return found


def _answer(query: Record, hits: Hits, measure: str, found: list[Hit]) -> Answer:
    name = (snippet_of(query.item) or query.where) if query.id is None else query.id
    found = [hit._replace(metadata=shown_metadata(hit.metadata)) for hit in found]
    return Answer(name, measure, found, list(hits.dropped), dict(hits.stages))
