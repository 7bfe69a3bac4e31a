"""Reading the command line."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from . import commands
from .options import Once, add_running
from .terminal import say


class _Parser(ArgumentParser):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.register("action", None, Once)

    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: {message} (see {self.prog} --help)")
        sys.exit(2)


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("tswindex"))
        parser.exit()


def parse(argv: Sequence[str]) -> Namespace:
    """The options, with the subcommand's function as `run`."""
    parser = _Parser(
        "tswindex", description="Nearest distributions by tree-sliced or exact Wasserstein distance."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in commands.NAMES:
        module = import_module(f"{commands.__name__}.{name}")
        summary = str(module.__doc__)
        subparser = subparsers.add_parser(
            name.replace("_", "-"), help=summary[0].lower() + summary[1:-1], description=summary
        )
        subparser.set_defaults(run=module.run)
        module.declare(subparser)
        add_running(subparser)
    if argv and argv[0] in subparsers.choices:  # so that options may come between positional arguments
        return subparsers.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv or ["--help"])
