"""The subcommands and their options."""

import codecs
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..registry import BACKENDS, NAMED_TREES, SPACES
from .terminal import say

_FORMATS = ("lines", "file", "table", "jsonl", "numpy")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: {message} (see {self.prog} --help)")
        sys.exit(2)


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("tswindex"))
        parser.exit()


def parse(argv: Sequence[str]) -> Namespace:
    """The options, with the `command` to run and the `module` that has it."""
    parser = _Parser(
        "tswindex", description="Nearest distributions by tree-sliced or exact Wasserstein distance."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module, summary, declare) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.set_defaults(command=name, module=module)
        if name != "demo":
            command.add_argument("index", metavar="INDEX", help="the folder of the index")
        declare(command)
    if argv and argv[0] in commands.choices:  # so that options may come between positional arguments
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv or ["--help"])


def _build(parser: ArgumentParser) -> None:
    _items(parser)
    add = parser.add_argument
    add("--space", choices=SPACES, default="documents", help="the kind of item (default: documents)")
    add("--overwrite", action="store_true", help="replace the index at INDEX, if there is one")
    add = parser.add_argument_group("settings of the space").add_argument
    add("--vectors", metavar="FILE", help="documents: word2vec, GloVe or fastText vectors (default: MiniLM)")
    add("--stop-words", metavar="FILE", help="documents: the words to leave out (default: a short list)")
    add("--idf", action="store_true", default=None, help="documents: weight rare words more")
    add("--normalize", action=BooleanOptionalAction, help="documents: use unit vectors (default: yes)")
    add("--support", metavar="FILE", help="histograms: the point of each bin, one on each row")
    add("--norm", type=float, metavar="1|2|inf", help="diagrams: the norm between points (default: 2)")
    add("--dimensions", type=_integers, metavar="0,1", help="diagrams: the homology dimensions to keep")
    add("--infinite", type=_infinite, metavar="match|drop|CAP", help="diagrams: points that never die")
    add("--newick", metavar="FILE", help="phylogeny: the tree")
    add = _trees(parser)
    add("--backend", choices=BACKENDS, default="auto", help="how to search (default: auto, which is exact)")
    add("--seed", type=int, default=0, help="the seed of the trees (default: 0)")


def _add(parser: ArgumentParser) -> None:
    _items(parser)
    parser.add_argument("--replace", action="store_true", help="update the items whose ids are already there")


def _remove(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="the id of an item")
    parser.add_argument("--ids-from", metavar="FILE", help="a file with an id on each line")
    _encoding(parser.add_argument)


def _compact(parser: ArgumentParser) -> None:
    parser.add_argument("--refit", action="store_true", help="grow new trees; --trees and --slices imply it")
    _trees(parser)


def _query(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", nargs="*", metavar="TEXT", help="a text to look for; for other spaces, an item as JSON")
    add("--id", action="append", default=[], help="look for a stored item")
    add("--file", action="append", default=[], help="look for the one item that fills this file")
    add("--queries", action="append", default=[], metavar="INPUT", help="look for each item of an input")
    add = _answers(parser, k=None)
    add("--radius", type=float, help="only hits within this distance; all of them unless -k is given")
    add("--only", metavar="FILE", help="only hits among the ids in this file, one on each line")
    add("--order", type=float, metavar="P", help="the order of the exact distance (default: 1)")
    add("--candidates", type=_count, metavar="N", help="rank only TSW's first N by exact distance")
    add("--effort", type=float, help="how hard an approximate back end looks (default: 1)")
    _input(parser)


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--queries", action="append", metavar="INPUT", help="the queries (default: a sample of the index)")
    add("--sample", type=_count, default=100, metavar="N", help="the size of that sample (default: 100)")
    add("-k", type=_count, default=10, help="the number of neighbours for recall (default: 10)")
    add("--order", type=float, action="append", metavar="P", help="an order to report (default: 1 and 2)")
    add("--candidates", type=_integers, metavar="N,N", help="the counts to try (default: k to 100 k)")
    add(
        "--slices", type=_integers, metavar="N,N", help="the numbers of trees to try, each as slow as a build"
    )
    add("--no-refit", dest="slices", action="store_const", const=[], help="try no other trees")
    add("--plot", metavar="FILE", help="draw ranks and recall into a new .png, .svg or .pdf file")
    add("--output", choices=("table", "json"), default="table", help="default: table")
    _input(parser)


def _info(parser: ArgumentParser) -> None:
    parser.add_argument("--output", choices=("table", "json"), default="table", help="default: table")


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="QUESTION", help="what you want Python to do")
    _answers(parser, k=5)


def _answers(parser: ArgumentParser, k: int | None) -> Callable[..., Any]:
    add = parser.add_argument_group("answers").add_argument
    add("-k", type=_count, default=k, help=f"the number of hits (default: {k or 10})")
    add("--exact", action="store_true", help="the true Wasserstein neighbours, not the tree-sliced ones")
    add("--explain", action="store_true", help="show what moves where between the query and each hit")
    add("--output", choices=("table", "jsonl", "csv"), default="table", help="default: table")
    return add


def _trees(parser: ArgumentParser) -> Callable[..., Any]:
    add = parser.add_argument_group("trees and search").add_argument
    add("--trees", choices=NAMED_TREES, help="the family of trees (default: the best for the space)")
    add("--slices", type=_count, metavar="N", help="the number of trees of that family")
    return add


def _items(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a file, a folder, or - for standard input"
    )
    add = _input(parser)
    add("--keep", type=_names, metavar="A,B", help="the columns to store as metadata (default: all others)")


def _input(parser: ArgumentParser) -> Callable[..., Any]:
    add = parser.add_argument_group("reading input").add_argument
    add("--format", choices=_FORMATS, help="default: told by the ending of the file's name")
    _encoding(add)
    add("--glob", metavar="PATTERN", help="the files to read in a folder, such as '*.md' (default: all)")
    add("--columns", type=_names, metavar="A,B", help="the columns or JSON fields that hold the item")
    add("--id-column", metavar="NAME", help="default: id, if there is one")
    add("--weight-column", metavar="NAME", help="clouds: default: weight, if there is one")
    add("--header", action=BooleanOptionalAction, help="whether a table has a row of column names")
    add("--quotes", action=BooleanOptionalAction, help="whether a table's cells may be in quotation marks")
    add("--perseus", action=BooleanOptionalAction, help="diagrams: whether a death of -1 means never")
    return add


def _encoding(add: Callable[..., Any]) -> None:
    add("--encoding", type=_codec, default="utf-8", metavar="NAME", help="of text files (default: utf-8)")


def _codec(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number >= 1")
    return int(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _integers(text: str) -> list[int]:
    if not all(name.isdecimal() for name in _names(text)):
        raise ArgumentTypeError(f"{text!r} is not a list of whole numbers, such as 0,1")
    return [int(name) for name in _names(text)]


def _infinite(text: str) -> str | float:
    try:
        return text if text in ("match", "drop") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not match, drop or a number") from None


_COMMANDS = {
    "build": ("changing", "make an index of the items in files", _build),
    "add": ("changing", "add items to an index", _add),
    "remove": ("changing", "remove items from an index", _remove),
    "compact": ("changing", "erase removed items from the disk, and perhaps grow new trees", _compact),
    "query": ("searching", "find the nearest items", _query),
    "compare": ("reports", "measure TSW's neighbours against the exact ones", _compare),
    "info": ("reports", "describe an index", _info),
    "demo": ("demo", "search the docstrings of Python's standard library", _demo),
}
