"""Hits as a table for people, or as JSON Lines or CSV for programs. Users' text stays text in each."""

import csv
import json
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .terminal import inert

_MOVES_SHOWN = 8
_SNIPPET_LENGTH = 160
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class Hit(NamedTuple):
    id: int | str
    distance: float
    metadata: Any
    moves: list[dict[str, Any]] | None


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
    text = " ".join(item.split(maxsplit=_SNIPPET_LENGTH // 2))
    return text if len(text) <= _SNIPPET_LENGTH else text[: _SNIPPET_LENGTH - 3] + "..."


def strict_json(value: Any) -> str:
    """JSON has no NaN or infinity, so they become null and the strings "Infinity" and "-Infinity"."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda x: None if x == "NaN" else x))


def write_json_lines(answers: Iterable[Answer]) -> None:
    """An object for each query."""
    for answer in answers:
        hits = [{k: v for k, v in hit._asdict().items() if v is not None} for hit in answer.hits]
        print(strict_json(answer._asdict() | {"hits": hits}))


def write_csv(answers: Iterable[Answer]) -> None:
    """A row for each hit."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["query", "rank", "id", "distance", "snippet", "metadata"])
    for answer in answers:
        for rank, hit in enumerate(answer.hits, 1):
            snippet, others = _split(hit.metadata)
            row = [answer.query, rank, hit.id, hit.distance, snippet, strict_json(others) if others else ""]
            writer.writerow([_text_cell(value) if isinstance(value, str) else value for value in row])


def _text_cell(text: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text, never for a formula."""
    return "'" * text.lstrip().startswith(_FORMULA_STARTS) + inert(text)


def write_tables(answers: Iterable[Answer]) -> None:
    """A table for each query, cut to the width of the terminal."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 160
    for number, answer in enumerate(answers):
        print("\n" * (number > 0) + _cut(inert(f"Query: {answer.query}"), width))
        if answer.dropped:
            print(_cut(inert("Left out, having no vector: " + " ".join(answer.dropped)), width))
        if not answer.hits:
            print("No hits.")
            continue
        rows = [[str(rank), f"{hit.distance:.5g}", str(hit.id)] for rank, hit in enumerate(answer.hits, 1)]
        heading, *lines = _aligned([["#", answer.measure, "id"], *rows], right=2)
        print(heading.rstrip())
        for line, hit in zip(lines, answer.hits, strict=True):
            print(
                f"{line}  {_cut(inert(_described(hit.metadata)), max(30, width - _cells(line) - 2))}".rstrip()
            )
            if hit.moves is not None:
                _write_moves(hit.moves)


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
    for line in _aligned(rows):
        print(" " * 6 + line.rstrip())
    if len(moves) > _MOVES_SHOWN:
        print(" " * 6 + f"and {len(moves) - _MOVES_SHOWN:,} more, listed by --output jsonl")


def _end(end: Any) -> str:
    if isinstance(end, list | tuple):
        return "(" + ", ".join(f"{x:.4g}" for x in end[:4]) + ", ..." * (len(end) > 4) + ")"
    return "diagonal" if end is None else str(end)


def write_facts(facts: dict[str, Any]) -> None:
    """A line for each name and value."""
    for line in _aligned([[name.replace("_", " "), _fact(value)] for name, value in facts.items()]):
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


def _described(metadata: Any) -> str:
    snippet, others = _split(metadata)
    return " ".join(snippet.split()) or ", ".join(
        f"{name}: {value}" for name, value in (others or {}).items()
    )


def _aligned(rows: Sequence[Sequence[str]], right: int = 0) -> list[str]:
    """Lines with the cells in columns, of which the first `right` are aligned to the right."""
    columns = []
    for number, column in enumerate(zip(*rows, strict=True)):
        cells = [inert(cell) for cell in column]
        width = max(map(_cells, cells))
        gaps = [(" " * (width - _cells(cell)), cell) for cell in cells]
        columns.append([gap + cell if number < right else cell + gap for gap, cell in gaps])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def _cells(text: str) -> int:
    """The width on a terminal: two cells for Chinese or emoji, none for an accent."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def _cut(text: str, width: int) -> str:
    if _cells(text) <= width:
        return text
    text = text[:width]
    while _cells(text) > width - 3:
        text = text[:-1]
    return text + "..."


WRITERS = {"table": write_tables, "jsonl": write_json_lines, "csv": write_csv}
