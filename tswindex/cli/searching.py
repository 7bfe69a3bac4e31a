"""The query subcommand."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..errors import ItemError
from ..formats.files import FormatError, place
from ..formats.records import Record
from ..hits import Hits
from ..index import Index
from .inputs import known_id, known_ids, records_of
from .output import WRITERS, Answer, Hit, snippet_of
from .terminal import Reported, advise_refit, progress, say

_PIECE = 128
"""Queries are searched this many at a time, so that a file of any length streams."""


def query(options: Namespace) -> None:
    if not (options.texts or options.id or options.file or options.queries):
        raise ValueError("give a text to look for, or --id, --file or --queries")
    index = Index.load(options.index)
    exact = options.exact or options.order is not None or options.candidates is not None
    if not exact or options.candidates:
        advise_refit(index, options.index)
    write_answers(
        index,
        _queries(index, options),
        options,
        k=options.k or (min(10, options.candidates or 10) if options.radius is None else None),
        distance="wasserstein" if exact else "tsw",
        order=options.order,
        candidates=options.candidates,
        only=known_ids(options.only, index, options.encoding) if options.only else None,
        radius=options.radius,
        effort=options.effort,
    )


def typed_queries(texts: Iterable[str], space: str) -> Iterator[Record]:
    """Queries from the command line: texts, or for other spaces items as JSON."""
    for text in texts:
        where = f"query {snippet_of(text)!r}"
        try:
            yield Record(text if space == "documents" else json.loads(text), where, text)
        except json.JSONDecodeError:
            raise FormatError(where, "not an item as JSON; for a file use --file, for an id --id") from None


def write_answers(index: Index, queries: Iterable[Record], options: Namespace, **search: Any) -> None:
    """Search and write. A faulty query is named and the others are answered; the command then fails."""
    if options.explain and options.output == "csv":
        raise ValueError("--explain needs --output table or jsonl")
    faults: list[Record] = []
    typed = "-" in getattr(options, "queries", ()) and sys.stdin.isatty()  # so answer each line at once
    answers = (
        _answer(index, record, hits, search, options.explain)
        for record, hits in _searched(index, iter(queries), 1 if typed else _PIECE, search, faults)
    )
    WRITERS[options.output](answers if sys.stdout.isatty() else progress(answers, "Searching", "queries"))
    if faults:
        raise Reported


def _queries(index: Index, options: Namespace) -> Iterator[Record]:
    space = index.space.name
    yield from typed_queries(options.texts, space)
    for text in options.id:
        id = known_id(text, index, options.index)
        yield Record(index[id], f"item {id!r}", id)
    for path in options.file:
        whole = {"format": "file"} if space == "documents" and not options.format else {}
        found = list(islice(records_of([path], space, options, **whole), 2))
        if len(found) != 1:
            raise FormatError(place(path), "several items; use --queries" if found else "no item")
        yield found[0]
    yield from records_of(options.queries, space, options)


def _searched(
    index: Index, queries: Iterator[Record], size: int, search: dict[str, Any], faults: list[Record]
) -> Iterator[tuple[Record, Hits]]:
    while piece := list(islice(queries, size)):
        while piece:
            try:
                yield from zip(
                    piece, index.query_many([record.item for record in piece], **search), strict=True
                )
                break
            except ItemError as error:
                faults.append(piece.pop(error.position))
                say(f"tswindex: {faults[-1].where}: {error.reason}")


def _answer(index: Index, query: Record, hits: Hits, search: dict[str, Any], explain: bool) -> Answer:
    order = search.get("order") or 1
    if len(index) and not len(hits) and all(search.get(name) is None for name in ("radius", "only")):
        say(f"Every item is infinitely far from {query.where}; see --infinite in 'tswindex build --help'.")

    def moves(id: int | str) -> list[dict[str, Any]]:
        return [move._asdict() for move in index.space.explain(query.item, index[id], order=order)]

    return Answer(
        (snippet_of(query.item) or query.where) if query.id is None else query.id,
        "TSW" if search["distance"] == "tsw" else f"W{order:g}",
        [
            Hit(id, distance, metadata, moves(id) if explain else None)
            for id, distance, metadata in zip(hits.ids, hits.distances.tolist(), hits.metadata, strict=True)
        ],
        list(hits.dropped),
        dict(hits.stages),
    )
