"""Make an index match a folder, and build it the first time."""

import os
from argparse import ArgumentParser, Namespace

from ...base.alignment import counted
from ..options import add_index, add_layout, add_settings
from ..terminal import advise_refit, say


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    parser.add_argument("folders", nargs="+", metavar="FOLDER", help="the folder that the index is to match")
    parser.add_argument("--allow-empty", action="store_true", help="go on if the folder is empty or gone")
    add_layout(parser, keep=True)
    add_settings(parser)


def run(options: Namespace) -> None:
    from ... import storage
    from ..building import build_index
    from ..catalogue import Catalogue
    from ..inputs import layout_of
    from ..selection import Selection
    from ..settings import check_same_settings, settings_read_from_files
    from ..updating import changed, update

    for folder in options.folders:
        if not os.path.isdir(folder) and os.path.exists(folder):
            raise ValueError(f"{folder} is not a folder; 'tswindex add --replace' takes a file")
    if not storage.is_index(options.index):
        build_index(options, options.folders, overwrite=False, syncing=True)
        return
    with changed(options.index) as index:
        catalogue = Catalogue(index, options.index)
        check_same_settings(options, catalogue)
        selection = Selection(
            catalogue, options.folders, layout_of(options), True, settings_read_from_files(options)
        )
        added, replaced, removed = update(selection, "sync", options.allow_empty)
    done = f"Added {counted(added, 'item')}, replaced {replaced:,} and removed {removed:,}"
    say(f"{done}; {options.index} has {len(index):,}.")
    advise_refit(index, options.index)
