"""Erase removed items from the disk, and perhaps grow new trees."""

from argparse import ArgumentParser, Namespace

from ...base.alignment import counted
from ..options import add_index, add_trees
from ..terminal import say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    parser.add_argument("--refit", action="store_true", help="grow new trees; --trees and --slices imply it")
    add_trees(parser)


def run(options: Namespace) -> None:
    from ..settings import chosen_trees
    from ..updating import changed

    refit = options.refit or options.trees or options.slices
    with changed(options.index) as index:
        index.compact()
        if refit:
            index.refit(chosen_trees(options, index.trees))
    done = "Compacted and refitted" if refit else "Compacted"
    say(f"{done} {options.index}; it has {counted(len(index), 'item')}.")
