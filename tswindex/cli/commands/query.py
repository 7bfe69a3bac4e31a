"""Find the nearest items."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from itertools import chain
from typing import Any

from ..options import add_answers, add_index, add_layout, add_only, count
from ..terminal import advise_refit, say

_FEW_WORDS, _LONGER = 12, 3
"""A text of so few words is taken for a question, among documents with this many times as many."""


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("texts", nargs="*", metavar="TEXT", help="a text to look for; for other spaces, an item as JSON")
    add("--id", action="append", default=[], help="look for a stored item")
    add("--file", action="append", default=[], help="look for the one item that fills this file")
    add("--queries", action="append", default=[], metavar="INPUT", help="look for each item of an input")
    add = add_answers(parser, "what moves where between the query and each hit")
    add("--exact", action="store_true", help="the true Wasserstein neighbours, not the tree-sliced ones")
    add("--radius", type=float, help="only hits within this distance; all of them unless -k is given")
    add_only(add)
    add("--order", type=float, metavar="P", help="the order of the exact distance (default: 1)")
    add("--candidates", type=count, metavar="N", help="rank only TSW's first N by exact distance")
    add("--effort", type=float, help="how hard an approximate back end looks (default: 1)")
    add_layout(parser)


def run(options: Namespace) -> None:
    from ...formats.records import Record
    from ...index import Index
    from ..answering import answer_queries
    from ..catalogue import Catalogue
    from ..inputs import known_id, known_ids
    from ..queries import QueryFiles, typed_queries

    if not (options.texts or options.id or options.file or options.queries):
        raise ValueError("give a text to look for, or --id, --file or --queries")
    index = Index.load(options.index)
    exact = options.exact or options.order is not None or options.candidates is not None
    if not exact or options.candidates:
        advise_refit(index, options.index)
    ids = [known_id(text, index, options.index) for text in options.id]
    stored = (Record(index[id], f"item {id!r}", id) for id in ids)
    files = QueryFiles(Catalogue(index, options.index), options)
    answer_queries(
        index,
        chain(typed_queries(options.texts, index.space.name), stored, files),
        options,
        k=options.k or (min(10, options.candidates or 10) if options.radius is None else None),
        distance="wasserstein" if exact else "tsw",
        order=options.order,
        candidates=options.candidates,
        only=known_ids(options.only, index, options.encoding) if options.only else None,
        radius=options.radius,
        effort=options.effort,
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
