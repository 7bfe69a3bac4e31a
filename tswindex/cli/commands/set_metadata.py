"""Set fields in the metadata of stored items."""

from argparse import ArgumentParser, Namespace

from ...base.alignment import counted
from ..options import add_encoding, add_filters, add_index
from ..terminal import say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add(
        "fields", nargs="+", metavar="FIELD=VALUE", help="the value is JSON, or else text; FIELD= removes one"
    )
    add("--id", action="append", default=[], help="an item to change")
    add_filters(add)
    add_encoding(add)


def run(options: Namespace) -> None:
    from ..filters import selected_ids, typed
    from ..inputs import known_id
    from ..updating import changed

    for field in (field for field in options.fields if field.find("=") < 1):
        raise ValueError(f"{field!r} is not FIELD=VALUE; name an item with --id")
    if bool(options.id) == bool(options.only or options.where):
        raise ValueError("choose the items either with --id, or with --only and --where")
    texts = dict(field.split("=", 1) for field in options.fields)
    new, removed = {name: typed(text) for name, text in texts.items()}, {n for n in texts if not texts[n]}
    with changed(options.index) as index:
        named = dict.fromkeys(known_id(text, index, options.index) for text in options.id)
        ids, metadata = list(named) or selected_ids(options, index), []
        for id in ids:
            if not isinstance(old := index.metadata(id), dict | None):
                raise ValueError(f"the metadata of item {id!r} is {old!r:.80}, which has no fields")
            metadata.append(
                {name: value for name, value in ((old or {}) | new).items() if name not in removed}
            )
        index.set_metadata(ids, metadata)
    say(f"Changed the metadata of {counted(len(ids), 'item')}.")
