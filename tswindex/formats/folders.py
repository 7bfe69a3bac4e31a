"""Choosing among the files of a folder."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from ..storage import is_index
from .records import Layout, Notes


class _Rules(NamedTuple):
    """The patterns of a `.gitignore`, for a walk that is now `below` its folder."""

    patterns: GitIgnoreSpec
    below: str


def files_under(folder: str, layout: Layout, notes: Notes, start: str = "") -> list[str]:
    """The paths within `folder` of the files that the `layout` chooses at any depth, sorted.

    Hidden files, saved indexes and links to folders are passed over. `start` names one subfolder to read.
    """
    top = Path(folder, start).resolve()
    rules = _inherited_rules(top) if layout.gitignore else None
    excluded = GitIgnoreSpec.from_lines(layout.exclude or ())
    found = _walk(str(top), f"{start}/" if start else "", rules, excluded, notes)
    if layout.glob:
        by_name = [pattern for pattern in layout.glob if "/" not in pattern]
        by_path = GitIgnoreSpec.from_lines(pattern for pattern in layout.glob if "/" in pattern)
        found = (
            path for path in found if _matches(path.rpartition("/")[2], by_name) or by_path.match_file(path)
        )
    return list(found)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def _walk(
    folder: str, prefix: str, rules: list[_Rules] | None, excluded: GitIgnoreSpec, notes: Notes
) -> Iterator[str]:
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    if rules is not None:
        rules = _with_own_rules(rules, folder)
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        name = entry.name + "/" * is_folder
        if name.startswith(".") or (excluded.patterns and excluded.match_file(prefix + name)):
            continue
        if rules and _is_ignored(name, rules):
            notes.add("ignored, as .gitignore says,", [prefix + name])
        elif is_folder:
            if not is_index(entry.path):
                yield from _walk(entry.path, prefix + name, rules and _inside(rules, name), excluded, notes)
        elif entry.is_file():
            yield prefix + name
        elif entry.is_dir():
            notes.add("did not follow the links to folders", [prefix + name])


def _inherited_rules(folder: Path) -> list[_Rules]:
    """Those of the folders above, within a git repository; none if they ignore this folder itself."""
    above = [folder, *folder.parents]
    root = next((level for level, parent in enumerate(above) if (parent / ".git").exists()), 0)
    rules: list[_Rules] = []
    for level in range(root, 0, -1):
        rules, name = _with_own_rules(rules, str(above[level])), f"{above[level - 1].name}/"
        rules = [] if _is_ignored(name, rules) else _inside(rules, name)
    return rules


def _with_own_rules(rules: list[_Rules], folder: str) -> list[_Rules]:
    path = os.path.join(folder, ".gitignore")
    if not os.path.isfile(path):
        return rules
    patterns: list[Any] = []
    for line in Path(path).read_text("utf-8-sig", "surrogateescape").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):  # for git, an invalid pattern matches nothing
            continue
    return [*rules, _Rules(GitIgnoreSpec(patterns), "")]


def _inside(rules: list[_Rules], subfolder: str) -> list[_Rules]:
    return [_Rules(patterns, below + subfolder) for patterns, below in rules]


def _is_ignored(name: str, rules: list[_Rules]) -> bool:
    """The deepest `.gitignore` that has a matching pattern decides."""
    verdicts = (patterns.check_file(below + name).include for patterns, below in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)
