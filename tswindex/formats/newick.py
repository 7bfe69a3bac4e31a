"""Phylogenetic trees: Newick, parsed by treeswift, and the trees of scikit-bio."""

import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .qiime import newick_text

_QUOTE_OR_COMMENT = re.compile(r"'((?:[^']|'')*)'|\[")
_BRACKET = re.compile(r"[\[\]]")
_LAYOUT = re.compile(r"('[^']*')|(?<!\s)\s+(?=[(),:;])|(?<=[(),:;])\s+")
"""No alternative fails at each position of a long text, which would take quadratic time."""


class ParsedTree(NamedTuple):
    """Nodes in preorder. Node i hangs from `parent[i]` by an edge of `length[i]`."""

    parent: list[int]
    length: list[float]
    names: list[str]
    """Of the tips, from left to right."""


def read_tree(newick: Any, zero_negative: bool) -> ParsedTree:
    """The tree of Newick text, of a file, or of a `skbio.TreeNode`."""
    tree, stack = ParsedTree([], [], []), [(_root(newick), -1)]
    while stack:
        node, above = stack.pop()
        length = node.length if hasattr(node, "length") else node.edge_length
        if zero_negative and length is not None and -math.inf < length < 0:
            length = 0.0
        if above >= 0 and (length is None or not 0 <= length < math.inf):
            raise _bad_length(node, length)
        stack.extend((child, len(tree.parent)) for child in reversed(node.children))
        tree.parent.append(above)
        tree.length.append(length if above >= 0 else 0.0)
        if not node.children:
            tree.names.append(_label(node))
    return tree


def _root(newick: Any) -> Any:
    if hasattr(newick, "children") and hasattr(newick, "length"):
        return newick
    if not isinstance(newick, str | os.PathLike):
        raise TypeError(f"newick is a {type(newick).__name__}; give Newick text, a path or a skbio.TreeNode")
    is_text = isinstance(newick, str) and (newick.rstrip().endswith(";") or newick.lstrip().startswith("("))
    return _parse(str(newick) if is_text else newick_text(newick))


def _parse(text: str) -> Any:
    """The root, from treeswift, which is spared what it misreads: layout, comments and doubled quotes."""
    from treeswift import read_tree_newick

    plain = _plain(text)
    problem = f"{text[:60]!r} is not one Newick tree, with balanced brackets and a final ';'"
    if not plain.endswith(";"):
        raise ValueError(problem)
    try:
        return read_tree_newick(plain.replace("\n", " ")).root
    except RuntimeError:
        raise ValueError(problem) from None


def _plain(text: str) -> str:
    return _LAYOUT.sub(lambda found: found[1] or "", "".join(_without_comments(text))).strip()


def _without_comments(text: str) -> Iterator[str]:
    """The parts of a text outside square brackets, which nest. A doubled quote in a name becomes a NUL."""
    position = 0
    while found := _QUOTE_OR_COMMENT.search(text, position):
        yield text[position : found.start()]
        if found[0] == "[":
            position = _end_of_comment(text, found.start())
        else:
            position = found.end()
            yield "'" + found[1].replace("''", "\0") + "'" if found[1] else ""
    yield text[position:]


def _end_of_comment(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    return len(text)


def _label(node: Any) -> str:
    label = node.name if hasattr(node, "name") else node.label
    return "" if label is None else str(label).replace("\0", "'")


def _bad_length(node: Any, length: float | None) -> ValueError:
    found = "no branch length" if length is None else f"branch length {length}"
    advice = "it needs one that is finite and >= 0"
    if length is not None and -math.inf < length < 0:
        advice += ", or --negative-lengths zero (negative_lengths='zero') to take it as 0"
    return ValueError(f"{_describe(node)} has {found}; {advice}")


def _describe(node: Any) -> str:
    """A node by its label, if it has one, and an inner node by its outermost tips too."""
    if not node.children:
        return f"tip {_label(node)!r}"
    first = last = node
    while first.children:
        first = first.children[0]
    while last.children:
        last = last.children[-1]
    called = f"node {_label(node)!r}" if _label(node) else "the node"
    return f"{called} above tips {_label(first)!r} to {_label(last)!r}"
