"""The new index that the options ask for."""

import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import tswindex as tw

from ..formats.errors import FormatError, place
from ..formats.files import read_text
from ..formats.items import read_points
from ..formats.qiime import newick_text
from ..formats.records import Layout, Source, as_option
from ..registry import FAMILIES, resolve
from ..spaces.space import Space
from ..trees.family import Family
from .catalogue import Catalogue

_SPACE_SETTINGS = {
    "documents": ("language", "vectors", "stop_words", "idf", "normalize"),
    "histograms": ("support",),
    "clouds": (),
    "diagrams": ("norm", "dimensions", "infinite", "min_persistence"),
    "phylogeny": ("newick", "negative_lengths", "unknown_taxa"),
}
_INDEX_SETTINGS = ("space", "trees", "slices", "backend", "seed")
_FILE_SETTINGS = ("vectors", "stop_words", "support", "newick")


def given_settings(options: Namespace) -> dict[str, Any]:
    """The settings of a new index that are among the options, in a form that compares from run to run."""
    names = [*_INDEX_SETTINGS, *(name for own in _SPACE_SETTINGS.values() for name in own)]
    given = {name: str(getattr(options, name)) for name in names if getattr(options, name) is not None}
    files = [name for name in _FILE_SETTINGS if os.path.exists(given.get(name, ""))]
    return given | {name: os.path.realpath(given[name]) for name in files}


def check_same_settings(options: Namespace, catalogue: Catalogue) -> None:
    """The command that made an index may be run again, but cannot change what it was made with."""
    index = catalogue.index
    made = {"space": index.space.name, "backend": index.backend, "seed": str(index.info()["seed"])}
    made |= catalogue.settings or {}
    for name, value in given_settings(options).items():
        if made.get(name) != value:
            advice = "leave it out, or start again with 'tswindex build --overwrite'"
            raise ValueError(
                f"{options.index} was not made with {as_option(name, getattr(options, name))}; {advice}"
            )


def settings_read_from_files(options: Namespace) -> list[str]:
    """The settings of a layout that apply to the space's own files, whatever the inputs are."""
    return ["encoding"] if any(getattr(options, name) for name in _FILE_SETTINGS) else []


def chosen_space(options: Namespace, **more: Any) -> Space:
    """`more` are settings that no option gives."""
    space = options.space or "documents"
    for name, names in _SPACE_SETTINGS.items():
        for setting in names:
            if name != space and getattr(options, setting) is not None:
                raise ValueError(f"{as_option(setting)} needs --space {name}")
    settings = {
        name: value for name in _SPACE_SETTINGS[space] if (value := getattr(options, name)) is not None
    }
    return _MAKERS[space](options.encoding, **settings, **more)


def chosen_trees(options: Namespace, current: Family | None = None) -> Family | None:
    family = resolve(FAMILIES[options.trees])() if options.trees else current
    if options.slices is None:
        return family if options.trees else None
    if family is None:
        raise ValueError("--slices needs --trees, to name the family")
    if "slices" not in vars(family):
        raise ValueError(f"--slices does not apply to {family.name}, which is one tree")
    return replace(family, **{"slices": options.slices})


def _documents(encoding: str | None, idf: bool = False, **settings: Any) -> Space:
    if "stop_words" in settings:
        settings["stop_words"] = read_text(settings["stop_words"], encoding).split()
    if "language" in settings:
        language = settings["language"].lower()
        settings["language"] = None if language == "none" else language
    if encoding and os.path.isfile(settings.get("vectors", "")):
        with suppress(FormatError):  # the encoding may be meant for the texts alone
            return tw.Documents(**settings)
        settings["encoding"] = encoding
    return tw.Documents(**settings)


def _histograms(encoding: str | None, support: str | None = None) -> Space:
    if support is None:
        raise ValueError("--space histograms needs --support, a file with the point of each bin")
    points, names = read_points(Source(support, Layout(encoding=encoding)))
    return _made_from(support, lambda: tw.Histograms(points, names=names))


def _diagrams(encoding: str | None, **settings: Any) -> Space:
    if "dimensions" in settings:
        weights: dict[int, float] = {}
        for dimension, _, weight in (name.partition(":") for name in settings["dimensions"]):
            if weights.setdefault(int(dimension), float(weight or 1)) != float(weight or 1):
                raise ValueError(f"--dimensions gives dimension {dimension} two weights")
        settings["dimensions"] = weights
    return tw.Diagrams(**settings)


def _phylogeny(encoding: str | None, newick: str | None = None, **settings: Any) -> Space:
    if newick is None:
        raise ValueError("--space phylogeny needs --newick, a file with the tree")
    text = newick_text(newick, encoding).strip().removesuffix(";")
    if "(" not in text:
        raise FormatError(place(newick), "not a Newick tree, such as ((A:1,B:2):3,C:4);")
    return _made_from(newick, lambda: tw.Phylogeny(f"{text};", **settings))  # the ; tells Newick from a path


def _made_from(path: str, make: Callable[[], Space]) -> Space:
    try:
        return make()
    except ValueError as error:
        raise FormatError(place(path), str(error)) from error


_MAKERS: dict[str, Callable[..., Space]] = {
    "documents": _documents,
    "histograms": _histograms,
    "clouds": lambda _: tw.PointClouds(),
    "diagrams": _diagrams,
    "phylogeny": _phylogeny,
}
