"""Add items to an index."""

from argparse import ArgumentParser, Namespace

from ...base.alignment import counted
from ..options import add_index, add_inputs, add_layout
from ..terminal import advise_refit, say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add_inputs(parser)
    parser.add_argument("--replace", action="store_true", help="update the items that are already there")
    add_layout(parser, keep=True)


def run(options: Namespace) -> None:
    from ..catalogue import Catalogue
    from ..inputs import layout_of
    from ..selection import Selection
    from ..updating import changed, update

    with changed(options.index) as index:
        selection = Selection(Catalogue(index, options.index), options.inputs, layout_of(options))
        added, replaced, removed = update(selection, "replace" if options.replace else "add")
    done = f"Added {counted(added, 'item')}"
    if removed:
        done += f", replaced {replaced:,} and removed {removed:,}"
    elif options.replace:
        done += f" and replaced {replaced:,}"
    say(f"{done}; {options.index} has {len(index):,}.")
    advise_refit(index, options.index)
