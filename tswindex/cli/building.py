"""Making and saving a new index of some files."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import tswindex as tw

from .. import storage
from ..base.alignment import counted
from ..base.progress import tracked
from ..formats.errors import place
from .catalogue import Catalogue
from .inputs import layout_of, noting, placing_faults
from .selection import Selection
from .settings import chosen_space, chosen_trees, given_settings, settings_read_from_files
from .terminal import say
from .updating import records_in, update


def build_index(options: Namespace, inputs: Sequence[str], *, overwrite: bool, syncing: bool = False) -> None:
    storage.check_target(options.index, overwrite)
    selection = _selection(options, inputs, syncing)
    if options.idf:
        selection = _selection(options, inputs, syncing, weights=_idf(selection))
    index = selection.catalogue.index
    if not update(selection).added:
        raise ValueError(f"no items in {', '.join(map(place, inputs))}")
    index.save(options.index, overwrite=overwrite)
    say(f"Built {options.index} with {counted(len(index), 'item')}.")


def _selection(options: Namespace, inputs: Sequence[str], syncing: bool, **more: Any) -> Selection:
    """The files, for an index that is still empty."""
    space, trees = chosen_space(options, **more), chosen_trees(options)
    index = tw.Index(
        space, trees=trees, backend=options.backend or "auto", seed=options.seed or 0, spill=options.index
    )
    catalogue = Catalogue(index, options.index)
    catalogue.settings = given_settings(options)
    return Selection(catalogue, inputs, layout_of(options), syncing, settings_read_from_files(options))


def _idf(selection: Selection) -> dict[str, float]:
    if not all(file.real_path for file in selection.files):
        raise ValueError("--idf reads the input twice, so each input must be a file or a folder")
    records = tracked(records_in(selection, selection.files, {}), "Counting words", "items")
    places: list[str] = []
    with placing_faults(places):
        return tw.idf(record.item for record in noting(records, places))
