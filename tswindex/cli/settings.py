"""The space and the trees that the options ask for."""

import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tswindex as tw

from ..formats.files import FormatError, place, read_text
from ..formats.items import read_points
from ..registry import FAMILIES, resolve
from ..spaces.space import Space
from ..trees.family import Family
from .inputs import noting, placing_faults, records_of
from .terminal import progress


def chosen_space(options: Namespace) -> Space:
    for name, (_, settings) in _SPACES.items():
        for setting in settings:
            if name != options.space and getattr(options, setting) is not None:
                raise ValueError(f"--{setting.replace('_', '-')} needs --space {name}")
    make, settings = _SPACES[options.space]
    return make(
        options, **{name: value for name in settings if (value := getattr(options, name)) is not None}
    )


def chosen_trees(options: Namespace, current: Family | None = None) -> Family | None:
    family = resolve(FAMILIES[options.trees])() if options.trees else current
    if options.slices is None:
        return family if options.trees else None
    if family is None:
        raise ValueError("--slices needs --trees, to name the family")
    if "slices" not in vars(family):
        raise ValueError(f"--slices does not apply to {family.name}, which is one tree")
    return replace(family, **{"slices": options.slices})


def _documents(options: Namespace, idf: bool = False, **settings: Any) -> Space:
    if options.stop_words:
        settings["stop_words"] = read_text(options.stop_words, options.encoding).split()
    if idf:
        if not all(os.path.isfile(path) or os.path.isdir(path) for path in options.inputs):
            raise ValueError("--idf reads the input twice, so each input must be a file or a folder")
        records = progress(records_of(options.inputs, "documents", options), "Counting words", "items")
        places: list[str] = []
        with placing_faults(places):
            settings["weights"] = tw.idf(record.item for record in noting(records, places))
    return tw.Documents(**settings)


def _histograms(options: Namespace, support: str | None = None) -> Space:
    if support is None:
        raise ValueError("--space histograms needs --support, a file with the point of each bin")
    return _made_from(support, tw.Histograms, read_points(support, options.encoding))


def _phylogeny(options: Namespace, newick: str | None = None) -> Space:
    if newick is None:
        raise ValueError("--space phylogeny needs --newick, a file with the tree")
    text = read_text(newick, options.encoding).strip().removesuffix(";")
    if "(" not in text:
        raise FormatError(place(newick), "not a Newick tree, such as ((A:1,B:2):3,C:4);")
    return _made_from(newick, tw.Phylogeny, f"{text};")  # the semicolon tells Newick from a path


def _made_from(path: str, kind: Callable[[Any], Space], content: Any) -> Space:
    try:
        return kind(content)
    except ValueError as error:
        raise FormatError(place(path), str(error)) from error


_SPACES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "documents": (_documents, ("vectors", "stop_words", "idf", "normalize")),
    "histograms": (_histograms, ("support",)),
    "clouds": (lambda _: tw.PointClouds(), ()),
    "diagrams": (lambda _, **settings: tw.Diagrams(**settings), ("norm", "dimensions", "infinite")),
    "phylogeny": (_phylogeny, ("newick",)),
}
