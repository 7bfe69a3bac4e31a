"""Searching for a stream of queries, and writing the answers."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from ..core.origins import FIELD
from ..errors import ItemError
from ..formats.records import Record
from ..hits import Hits
from ..index import Index
from .catalogue import Catalogue
from .output import WRITERS, Answer, Hit, snippet_of
from .passages import passage_of
from .terminal import Reported, progress, say

_BATCH = 128
"""Queries are searched this many at a time, so that a file of any length streams."""

Search = Callable[[list[Any]], list[Hits]]
Describe = Callable[[Record, Hits], Answer]


def answer_queries(index: Index, queries: Iterable[Record], options: Namespace, **settings: Any) -> None:
    """Write the nearest items to each query, under the `settings` of `Index.query_many`."""
    order = settings.get("order") or 1

    def describe(query: Record, hits: Hits) -> Answer:
        if len(index) and not len(hits) and all(settings.get(name) is None for name in ("radius", "only")):
            say(
                f"Every item is infinitely far from {query.where}; see --infinite in 'tswindex build --help'."
            )
        if index.space.name != "documents":
            hits.dropped = ()  # a warning has listed them, and they are no words
        found = _plain_hits(hits)
        for rank, hit in enumerate(found if options.explain else ()):
            moves = index.space.explain(query.item, index[hit.id], order=order)
            found[rank] = hit._replace(moves=[move._asdict() for move in moves])
        return _answer(query, hits, "TSW" if settings["distance"] == "tsw" else f"W{order:g}", found)

    _write(queries, options, lambda items: index.query_many(items, **settings), describe)


def answer_questions(
    catalogue: Catalogue, questions: Iterable[Record], options: Namespace, **settings: Any
) -> None:
    """Write the documents that answer each question, under the `settings` of `Index.search_many`."""

    def search(texts: list[Any]) -> list[Hits]:
        return catalogue.index.search_many(texts, explain=options.explain, **settings)

    def describe(question: Record, hits: Hits) -> Answer:
        found = _plain_hits(hits)
        for rank, hit in enumerate(found):
            matches = [match._asdict() for match in hits.matches[rank]] if hits.matches else None
            passage = passage_of(catalogue, hits.metadata[rank], question.item)
            found[rank] = hit._replace(matches=matches, passage=passage)
        return _answer(question, hits, "unanswered", found)

    _write(questions, options, search, describe)


def _write(queries: Iterable[Record], options: Namespace, search: Search, describe: Describe) -> None:
    """A faulty query is named and the others are answered; the command then fails."""
    if options.explain and options.output == "csv":
        raise ValueError("--explain needs --output table or jsonl")
    faults: list[Record] = []
    typed = "-" in getattr(options, "queries", ()) and sys.stdin.isatty()  # so answer each line at once
    answers = (describe(*found) for found in _searched(iter(queries), 1 if typed else _BATCH, search, faults))
    WRITERS[options.output](answers if sys.stdout.isatty() else progress(answers, "Searching", "queries"))
    if faults:
        raise Reported


def _searched(
    queries: Iterator[Record], size: int, search: Search, faults: list[Record]
) -> Iterator[tuple[Record, Hits]]:
    while batch := list(islice(queries, size)):
        while batch:
            try:
                yield from zip(batch, search([record.item for record in batch]), strict=True)
                break
            except ItemError as error:
                faults.append(batch.pop(error.position))
                say(f"tswindex: {faults[-1].where}: {error.reason}")


def _plain_hits(hits: Hits) -> list[Hit]:
    rows = zip(hits.ids, hits.distances.tolist(), hits.metadata, strict=True)
    return [Hit(id, distance, shown_metadata(metadata)) for id, distance, metadata in rows]


def shown_metadata(metadata: Any) -> Any:
    """An item's metadata, without the command's own record of its file."""
    if isinstance(metadata, dict) and FIELD in metadata:
        return {name: value for name, value in metadata.items() if name != FIELD} or None
    return metadata


def _answer(query: Record, hits: Hits, measure: str, found: list[Hit]) -> Answer:
    name = (snippet_of(query.item) or query.where) if query.id is None else query.id
    return Answer(name, measure, found, list(hits.dropped), dict(hits.stages))
