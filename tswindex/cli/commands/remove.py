"""Remove items from an index."""

from argparse import ArgumentParser, Namespace

from ...base.alignment import counted
from ..options import add_encoding, add_index
from ..terminal import say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="the id of an item")
    add("--ids-from", action="append", default=[], metavar="FILE", help="a file with an id on each line")
    add_encoding(add)


def run(options: Namespace) -> None:
    from ..inputs import known_id, known_ids
    from ..updating import changed

    if not options.ids and not options.ids_from:
        raise ValueError("name the ids to remove, or a file of them with --ids-from")
    with changed(options.index) as index:
        ids = {known_id(text, index, options.index) for text in options.ids}
        ids.update(known_ids(options.ids_from, index, options.encoding))
        index.delete(list(ids))
    say(f"Removed {counted(len(ids), 'item')}; {options.index} has {len(index):,}.")
