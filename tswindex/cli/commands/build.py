"""Make an index of the items in files."""

from argparse import ArgumentParser, Namespace

from ..options import add_index, add_inputs, add_layout, add_settings


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add_inputs(parser)
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the index at INDEX, if there is one"
    )
    add_layout(parser, keep=True)
    add_settings(parser)


def run(options: Namespace) -> None:
    from ... import storage
    from ..building import build_index

    if storage.is_index(options.index) and not options.overwrite:
        raise ValueError(
            f"{options.index} is already an index; use 'tswindex add', or --overwrite to replace it"
        )
    build_index(options, options.inputs, overwrite=options.overwrite)
