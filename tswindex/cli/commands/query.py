"""Find the nearest items."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from itertools import chain
from typing import Any

from ..options import add_answers, add_distance, add_filters, add_index, add_layout, count, distance_of
from ..terminal import advise_refit, say

_FEW_WORDS, _LONGER = 12, 3
"""A text of so few words is taken for a question, among documents with this many times as many."""


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("texts", nargs="*", metavar="TEXT", help="a text to look for; for other spaces, an item as JSON")
    add("--id", action="append", default=[], help="look for a stored item")
    add(
        "--neighbors", action="append", default=[], metavar="ID", help="the same, but without the item itself"
    )
    add("--file", action="append", default=[], help="look for the one item that fills this file")
    add("--queries", action="append", default=[], metavar="INPUT", help="look for each item of an input")
    add = add_answers(parser, "what moves where between the query and each hit")
    add_distance(add)
    add("--radius", type=float, help="only hits within this distance; all of them unless -k is given")
    add_filters(add)
    add("--candidates", type=count, metavar="N", help="rank only TSW's first N by exact distance")
    add("--effort", type=float, help="how hard an approximate back end looks (default: 1)")
    add("--plot", metavar="FILE", help="draw the query and its hits into a new .png, .svg or .pdf file")
    add_layout(parser)


def run(options: Namespace) -> None:
    from ...formats.records import Record
    from ...index import Index
    from ..answering import answer_queries
    from ..catalogue import Catalogue
    from ..filters import filters_of
    from ..inputs import known_id
    from ..queries import QueryFiles, typed_queries

    has_items = options.texts or options.id or options.file or options.queries
    if not (has_items or options.neighbors):
        raise ValueError("give a text to look for, or --id, --neighbors, --file or --queries")
    if has_items and options.neighbors:
        raise ValueError("--neighbors cannot be mixed with other queries")
    index, distance = Index.load(options.index), distance_of(options)
    if distance["distance"] == "tsw" or options.candidates:
        advise_refit(index, options.index)
    ids = [known_id(text, index, options.index) for text in options.id + options.neighbors]
    stored = (Record(index[id], f"item {id!r}", id) for id in ids)
    files = QueryFiles(Catalogue(index, options.index), options)
    answer_queries(
        index,
        chain(typed_queries(options.texts, index.space.name), stored, files),
        options,
        k=options.k or (min(10, options.candidates or 10) if options.radius is None else None),
        candidates=options.candidates,
        radius=options.radius,
        effort=options.effort,
        **distance,
        **filters_of(options, index),
    )
    if options.texts and index.space.name == "documents" and (sys.stdout.isatty() or sys.stderr.isatty()):
        _point_to_search(index, options)


def _point_to_search(index: Any, options: Namespace) -> None:
    """`query` moves a whole document onto the query, so against a few words it favours short documents."""
    from ...index import state_of

    words = max(len(index.space.tokens(text)) for text in options.texts)
    segments = state_of(index).layout.segments
    points, items = sum(segment.points for segment in segments), sum(segment.count for segment in segments)
    if words <= _FEW_WORDS and points > max(_LONGER * words, _FEW_WORDS) * items:
        command = shlex.join(["tswindex", "search", options.index, " ".join(options.texts)])
        sys.stdout.flush()
        say(f"query compares whole texts. To find those that answer a few words, run: {command}")
