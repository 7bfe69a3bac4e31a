"""Find the groups, or the pairs, of items that are near each other."""

from argparse import ArgumentParser, Namespace

from ...base.alignment import counted
from ..options import add_distance, add_encoding, add_filters, add_index, add_show, distance_of
from ..terminal import advise_refit, say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("--radius", type=float, required=True, help="the greatest distance of a pair; 0 finds exact copies")
    add("--pairs", action="store_true", help="list every pair with its distance, and not the groups")
    add_distance(add)
    add_filters(add)
    add_show(add)
    add("--output", choices=("table", "jsonl", "csv"), default="table", help="default: table")
    add_encoding(add)


def run(options: Namespace) -> None:
    from ...index import Index
    from ..filters import filters_of, shown_fields
    from ..listing import Listing
    from ..output import measure_name

    index, distance = Index.load(options.index), distance_of(options)
    listing, settings = (
        Listing(index, options.output, shown_fields(options, index)),
        filters_of(options, index),
    )
    if distance["distance"] == "tsw":
        advise_refit(index, options.index)
    if options.pairs:
        pairs = index.pairs(options.radius, **distance, **settings)
        listing.write_pairs(pairs, measure_name(distance))
        found = counted(len(pairs), "pair")
    else:
        groups = index.groups(options.radius, **distance, **settings)
        listing.write_groups(groups)
        found = counted(len(groups), "group") + f" of {sum(map(len, groups)):,} items in all" * bool(groups)
    print(end="", flush=True)
    say(f"Found {found} within {options.radius:g} under {measure_name(distance)}.")
