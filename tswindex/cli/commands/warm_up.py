"""Compile all that an index can need, so that later runs on this machine do not."""

from argparse import ArgumentParser, Namespace

from ..options import add_index
from ..terminal import say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)


def run(options: Namespace) -> None:
    from ...index import Index

    Index.load(options.index).warm_up()
    say(f"All that {options.index} can need is compiled.")
