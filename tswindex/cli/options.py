"""The options that several subcommands share, and the types of their values."""

import codecs
from argparse import (
    Action,
    ArgumentError,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
)
from collections.abc import Callable
from typing import Any

from ..registry import BACKENDS, NAMED_TREES, SPACES

_FORMATS = ("lines", "file", "html", "table", "jsonl", "parquet", "numpy", "mesh", "biom")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

AddOption = Callable[..., Any]


class Once(Action):
    """Stores a value. Another one for the same option is an error, since one of them would be lost."""

    def __call__(self, parser: Any, options: Namespace, value: Any, option: str | None = None) -> None:
        given = vars(options).setdefault("given", {})
        if option and given.setdefault(self.dest, value) != value:
            raise ArgumentError(self, "is given twice, and takes one value")
        setattr(options, self.dest, value)


class _Switch(BooleanOptionalAction):
    """`--name` or `--no-name`, but not both."""

    def __call__(self, parser: Any, options: Namespace, value: Any, option: str | None = None) -> None:
        before = getattr(options, self.dest)
        super().__call__(parser, options, value, option)
        if before not in (None, getattr(options, self.dest)):
            raise ArgumentError(self, "give one or the other")


def add_index(parser: ArgumentParser) -> None:
    parser.add_argument("index", metavar="INDEX", help="the folder of the index")


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a file, a folder, or - for standard input"
    )


def add_settings(parser: ArgumentParser) -> None:
    """All that a new index is made with."""
    parser.add_argument("--space", choices=SPACES, help="the kind of item (default: documents)")
    add = parser.add_argument_group("settings of the space").add_argument
    add("--language", metavar="NAME", help="documents: of stems and stop words, or none (default: english)")
    add("--vectors", metavar="FILE|MODEL", help="documents: word vectors, or a model's name or folder")
    add("--stop-words", metavar="FILE", help="documents: the words to leave out (default: a short list)")
    add("--idf", action="store_true", default=None, help="documents: weight rare words more in query")
    add("--normalize", action=_Switch, help="documents: use unit vectors (default: yes)")
    add("--support", metavar="FILE", help="histograms: the point of each bin, one on each row")
    add("--norm", type=float, metavar="1|2|inf", help="diagrams: the norm between points (default: 2)")
    add(
        "--dimensions",
        type=_dimensions,
        action="extend",
        metavar="0,1",
        help="diagrams: the dimensions to keep; 0,1:5 gives dimension 1 the weight 5",
    )
    add("--infinite", type=_infinite, metavar="match|drop|CAP", help="diagrams: points that never die")
    add("--min-persistence", type=float, metavar="X", help="diagrams: keep only points that last longer")
    add("--newick", metavar="FILE", help="phylogeny: the tree, in Newick or a .qza")
    add("--negative-lengths", choices=("raise", "zero"), help="phylogeny: zero takes them as 0")
    add("--unknown-taxa", choices=("raise", "drop"), help="phylogeny: drop lists them and leaves them out")
    add = add_trees(parser)
    add("--backend", choices=BACKENDS, help="how to search (default: auto, which is exact)")
    add("--seed", type=int, help="the seed of the trees (default: 0)")


def add_trees(parser: ArgumentParser) -> AddOption:
    add = parser.add_argument_group("trees and search").add_argument
    add("--trees", choices=NAMED_TREES, help="the family of trees (default: the best for the space)")
    add("--slices", type=count, metavar="N", help="the number of trees of that family")
    return add


def add_layout(parser: ArgumentParser, keep: bool = False) -> None:
    """How files are read. `keep` is for commands that store metadata."""
    add = parser.add_argument_group("reading input").add_argument
    add("--format", choices=_FORMATS, help="default: told by the ending of the file's name")
    add_encoding(add)
    add("--glob", action="append", metavar="PATTERN", help="the files to read in a folder, such as '*.md'")
    add("--exclude", action="append", metavar="PATTERN", help="files and folders to leave out of a folder")
    add("--gitignore", action=_Switch, help="leave out what git ignores (default: only in sync)")
    add("--columns", type=_names, action="extend", metavar="A,B", help="the columns or fields of the item")
    add("--id-column", metavar="NAME", help="default: id, if there is one")
    add("--weight-column", metavar="NAME", help="clouds: default: weight, if there is one")
    if keep:
        add(
            "--keep", type=_names, action="extend", metavar="A,B", help="the metadata (default: all the rest)"
        )
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="between a table's cells; or tab, or space")
    add("--decimal", choices=(".", ","), metavar=".|,", help="the decimal mark; the other marks thousands")
    add("--skip-rows", type=_whole_number, metavar="N", help="the number of lines above a table")
    add("--header", action=_Switch, help="whether a table has a row of column names")
    add("--quotes", action=_Switch, help="whether a table's cells may be in quotation marks")
    add("--perseus", action=_Switch, help="diagrams: whether a death of -1 means never")


def add_encoding(add: AddOption) -> None:
    add("--encoding", type=_codec, metavar="NAME", help="of text files (default: utf-8)")


def add_answers(parser: ArgumentParser, explanation: str, k: int = 10) -> AddOption:
    """How many hits to give, and how to write them."""
    add = parser.add_argument_group("answers").add_argument
    add("-k", type=count, help=f"the number of hits (default: {k})")
    add("--explain", action="store_true", help=f"show {explanation}")
    add("--output", choices=("table", "jsonl", "csv"), default="table", help="default: table")
    add_show(add)
    return add


def add_show(add: AddOption) -> None:
    add(
        "--show",
        type=_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="fields of metadata, as columns",
    )


def add_distance(add: AddOption) -> None:
    add("--exact", action="store_true", help="the true Wasserstein distance, not the tree-sliced one")
    add("--order", type=float, metavar="P", help="of the exact distance (default: 1); inf is the bottleneck")


def distance_of(options: Namespace) -> dict[str, Any]:
    """What `add_distance` declares, as the options of a query."""
    exact = options.exact or options.order is not None or getattr(options, "candidates", None) is not None
    return {"distance": "wasserstein" if exact else "tsw", "order": options.order}


def add_running(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--threads", type=count, metavar="N", help="the most threads to use (default: all cores)")
    add("--no-progress", action="store_true", help="show neither progress nor the notice of a compilation")


def add_filters(add: AddOption) -> None:
    add("--only", action="append", metavar="FILE", help="only the ids on the lines of this file")
    add(
        "--where",
        action="append",
        default=[],
        metavar="FILTER",
        help="such as topic=cars, 'year>=2020', or JSON",
    )


def count(text: str) -> int:
    return _whole_number(text, 1)


def integers(text: str) -> list[int]:
    if not all(name.isdecimal() for name in _names(text)):
        raise ArgumentTypeError(f"{text!r} is not a list of whole numbers, such as 0,1")
    return [int(name) for name in _names(text)]


def _whole_number(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number >= {least}")
    return int(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _codec(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return codecs.lookup(text).name


def _delimiter(text: str) -> str:
    character = _DELIMITERS.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return character


def _dimensions(text: str) -> list[str]:
    """Each is a dimension, or one with a colon and its weight."""
    for name in _names(text):
        dimension, colon, weight = name.partition(":")
        try:
            _whole_number(dimension)
            float(weight if colon else 1)
        except (ArgumentTypeError, ValueError):
            raise ArgumentTypeError(
                f"{text!r} is not a list of whole numbers, such as 0,1 or 0,1:2.5"
            ) from None
    return _names(text)


def _infinite(text: str) -> str | float:
    try:
        return text if text in ("match", "drop") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not match, drop or a number") from None
