"""Hits as a table for people, or as JSON Lines or CSV for programs. Users' text stays text in each."""

import csv
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..base.alignment import aligned, display_width, inert, shortened

_MOVES_SHOWN = 8
_SNIPPET_LENGTH, _FIELD_WIDTH = 160, 40
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


_INDENT = " " * 6
_FILE_STATES = {"changed": "has changed since it was indexed", "missing": "is gone, or can no longer be read"}


class Passage(NamedTuple):
    """The part of a `file` that best answers a question. The file is "unchanged", "changed" or "missing"."""

    file: str
    state: str
    line: int | None = None
    text: str = ""
    marks: Sequence[tuple[int, int]] = ()
    """The start and the end in `text` of each word that met the question."""


class Hit(NamedTuple):
    id: int | str
    distance: float
    metadata: Any
    moves: list[dict[str, Any]] | None = None
    matches: list[dict[str, Any]] | None = None
    passage: Passage | None = None


class Answer(NamedTuple):
    """The hits of one query. `measure` names their distance."""

    query: int | str
    measure: str
    hits: list[Hit]
    dropped: list[str]
    stages: dict[str, int]


def snippet_of(item: Any) -> str:
    """The first words of a text or of a list of tokens; nothing for other items."""
    if isinstance(item, list) and all(isinstance(token, str) for token in item):
        item = " ".join(item)
    if not isinstance(item, str):
        return ""
    text = " ".join(item.lstrip()[: 20 * _SNIPPET_LENGTH].split(maxsplit=_SNIPPET_LENGTH // 2))
    return text if len(text) <= _SNIPPET_LENGTH else text[: _SNIPPET_LENGTH - 3] + "..."


def strict_json(value: Any) -> str:
    """JSON has no NaN or infinity, so they become null and the strings "Infinity" and "-Infinity"."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda x: None if x == "NaN" else x))


def measure_name(settings: Mapping[str, Any]) -> str:
    """Of the distance that the options of a query name."""
    if settings.get("order") == float("inf"):
        return "bottleneck"
    return "TSW" if settings["distance"] == "tsw" else f"W{settings.get('order') or 1:g}"


def field_cells(metadata: Any, fields: Sequence[str]) -> list[Any]:
    """Strings and numbers as they are, nothing for a missing value, and others as JSON."""
    from ..core.fields import field_of

    values = [field_of(metadata, field) for field in fields]
    return ["" if x is None else x if type(x) in (str, int, float) else strict_json(x) for x in values]


def write_json_lines(answers: Iterable[Answer], _: Sequence[str]) -> None:
    """An object for each query, with all the metadata."""
    for answer in answers:
        hits = [hit._asdict() | {"passage": hit.passage and hit.passage._asdict()} for hit in answer.hits]
        hits = [{name: value for name, value in hit.items() if value is not None} for hit in hits]
        print(strict_json(answer._asdict() | {"hits": hits}))


def write_csv(answers: Iterable[Answer], show: Sequence[str]) -> None:
    """A row for each hit, which ends with the fields to `show`."""
    write_row(["query", "rank", "id", "distance", "snippet", "metadata", *show])
    for answer in answers:
        for rank, hit in enumerate(answer.hits, 1):
            snippet, others = _split(hit.metadata)
            if hit.passage:
                snippet = hit.passage.text or snippet
                others = others | {"line": hit.passage.line, "file_state": hit.passage.state}
            row = [answer.query, rank, hit.id, hit.distance, snippet, strict_json(others) if others else ""]
            write_row(row + field_cells(hit.metadata, show))


def write_row(row: Iterable[Any]) -> None:
    cells = [text_cell(value) if isinstance(value, str) else value for value in row]
    csv.writer(sys.stdout, lineterminator="\n").writerow(cells)


def text_cell(text: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text, never for a formula."""
    return "'" * text.lstrip().startswith(_FORMULA_STARTS) + inert(text)


def table_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 160


def table_cells(metadata: Any, fields: Sequence[str]) -> list[str]:
    return [shortened(inert(str(cell)), _FIELD_WIDTH) for cell in field_cells(metadata, fields)]


def write_tables(answers: Iterable[Answer], show: Sequence[str]) -> None:
    """A table for each query, with columns for the fields to `show`, cut to the width of the terminal."""
    width = table_width()
    for number, answer in enumerate(answers):
        print("\n" * (number > 0) + shortened(inert(f"Query: {answer.query}"), width))
        if answer.dropped:
            print(shortened(inert("Left out, having no vector: " + " ".join(answer.dropped)), width))
        if not answer.hits:
            print("No hits.")
            continue
        rows = [
            [str(rank), f"{hit.distance:.5g}", str(hit.id), *table_cells(hit.metadata, show)]
            for rank, hit in enumerate(answer.hits, 1)
        ]
        heading, *lines = in_columns([["#", answer.measure, "id", *show], *rows], right=(0, 1))
        print(heading.rstrip())
        for line, hit in zip(lines, answer.hits, strict=True):
            _write_hit(line, hit, width, show)


def _write_hit(line: str, hit: Hit, width: int, show: Sequence[str]) -> None:
    passage = hit.passage
    if passage and passage.state in _FILE_STATES:
        print(f"{line.rstrip()}  (the file {_FILE_STATES[passage.state]})")
    elif passage and passage.line:
        print(line.rstrip())
    else:
        print(described(line, hit.metadata, width, show))
    if passage and passage.line:
        _write_passage(passage, width)
    if hit.moves is not None:
        _write_moves(hit.moves)
    if hit.matches is not None:
        _write_matches(hit.matches)


def _write_passage(passage: Passage, width: int) -> None:
    """On a terminal it is wrapped, and the words that met the question are bold."""
    label = f"{_INDENT}line {passage.line}: "
    if not sys.stdout.isatty():
        print(label + inert(passage.text))
        return
    marked, end = [], 0
    for start, stop in passage.marks:  # `inert` leaves no control character, so two can stand for the codes
        marked += [inert(passage.text[end:start]), "\x02", inert(passage.text[start:stop]), "\x03"]
        end = stop
    text = "".join([*marked, inert(passage.text[end:])])
    wrapped = textwrap.fill(text, max(width, 40), initial_indent=label, subsequent_indent=_INDENT)
    on, off = ("*", "*") if os.environ.get("TERM") == "dumb" else ("\x1b[1m", "\x1b[0m")
    print(wrapped.replace("\x02", on).replace("\x03", off))


def _write_matches(matches: list[dict[str, Any]]) -> None:
    """Each word of the question, what it met, and the share of the question that this answered."""
    rows = [
        [match["word"] or "(similar hits)", "->" * bool(match["met"]), ", ".join(match["met"][:6])]
        for match in matches
    ]
    for line, match in zip(in_columns(rows), matches, strict=True):
        print(f"{_INDENT}{line}  {match['added']:+.3f}")


def _write_moves(moves: list[dict[str, Any]]) -> None:
    """The first moves, which add most to the distance."""
    rows = [
        [
            _end(move["source"]),
            "->",
            _end(move["target"]),
            f"mass {move['mass']:.3g}",
            f"cost {move['cost']:.3g}",
        ]
        for move in moves[:_MOVES_SHOWN]
    ]
    for line in in_columns(rows):
        print(_INDENT + line.rstrip())
    if len(moves) > _MOVES_SHOWN:
        print(_INDENT + f"and {len(moves) - _MOVES_SHOWN:,} more, listed by --output jsonl")


def _end(end: Any) -> str:
    if isinstance(end, list | tuple):
        return "(" + ", ".join(f"{x:.4g}" for x in end[:4]) + ", ..." * (len(end) > 4) + ")"
    return "diagonal" if end is None else str(end)


def write_facts(facts: dict[str, Any]) -> None:
    """A line for each name and value."""
    for line in in_columns([[name.replace("_", " "), _fact(value)] for name, value in facts.items()]):
        print(line.rstrip())


def _fact(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_fact(inner)}" for name, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_fact, value))
    return f"{value:,}" if type(value) is int else f"{value:.4g}" if isinstance(value, float) else str(value)


def _split(metadata: Any) -> tuple[str, Any]:
    """The snippet, and the rest of the metadata, which is any JSON value in an index built from Python."""
    if not isinstance(metadata, dict):
        return "" if metadata is None else str(metadata), None
    others = dict(metadata)
    return str(others.pop("snippet", "") or others.pop("text", "")), others


def described(line: str, metadata: Any, width: int, show: Sequence[str]) -> str:
    """A line of a table, and then an item's snippet; without that or fields to `show`, its other metadata."""
    snippet, others = _split(metadata)
    listed = "" if show else ", ".join(f"{name}: {value}" for name, value in (others or {}).items())
    room = max(30, width - display_width(line) - 2)
    return f"{line}  {shortened(inert(' '.join(snippet.split()) or listed), room)}".rstrip()


def in_columns(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    return aligned([[*map(inert, row)] for row in rows], right)


WRITERS = {"table": write_tables, "jsonl": write_json_lines, "csv": write_csv}
