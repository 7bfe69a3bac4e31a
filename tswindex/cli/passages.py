"""Finding in a file the passage that best answers a question."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ..base.threads import off_main_thread
from ..core.answers import rank
from ..core.origins import Origin
from ..core.request import parse_request
from ..formats.errors import FormatError
from ..formats.records import Layout
from ..formats.texts import document_text
from ..index import state_of
from .catalogue import Catalogue
from .fingerprints import is_unchanged
from .output import Hit, Passage

if TYPE_CHECKING:
    from ..spaces.documents.space import Documents

_LENGTH = 320
"""About the characters in a passage. Passages overlap by half."""

_FRAGMENT = re.compile(r"\S(?:.{0,159}?(?:[.!?](?=\s)|[。！？]|$)|.{0,159}(?=\s)|.{0,159})", re.MULTILINE)
"""A sentence, or the part of one that is on one line, of at most 160 characters."""


class _Fragment(NamedTuple):
    line: int
    text: str


def with_passage(catalogue: Catalogue, hit: Hit, question: Any) -> Hit:
    """A hit that fills a file, with the best passage of that file as it is now.

    One fact counts for little in a whole book, so a long file is as near as its passage, if that is nearer.
    """
    origin = Origin.of(hit.metadata)
    path = origin and origin.fills_file and catalogue.path_of(origin)
    if not (origin and path):
        return hit
    layout = (
        catalogue.folders[origin.folder].layout if origin.folder else Layout(catalogue.earlier_format(path))
    )
    try:
        if not os.path.isfile(path):
            return hit._replace(passage=Passage(path, "missing"))
        text = document_text(catalogue.source(path, layout))
    except (OSError, FormatError):
        return hit._replace(passage=Passage(path, "missing"))
    passage = Passage(path, "unchanged" if is_unchanged(path, origin) else "changed")
    fragments = list(_fragments(text))
    windows = list(_windows(fragments))
    texts = [_joined(fragments[start:stop]) for start, stop in windows]
    among = partial(rank, state_of(catalogue.index), question, request=parse_request(1), explain=True)
    best = off_main_thread(among, texts)
    if not best.matches:
        return hit._replace(passage=passage)
    if origin.part == "long" and passage.state == "unchanged":
        as_stored = among([texts[best.ids[0]]], as_stored=True)
        if as_stored.matches and as_stored.distances[0] < hit.distance:
            matches = None if hit.matches is None else [match._asdict() for match in as_stored.matches[0]]
            hit = hit._replace(distance=float(as_stored.distances[0]), matches=matches)
    tokens, (start, stop) = cast("Documents", catalogue.index.space).tokens, windows[best.ids[0]]
    met = [set(match.met) for match in best.matches[0] if match.met]
    first, last = _shortest_cover([set(tokens(fragment.text)) for fragment in fragments[start:stop]], met)
    shown = _completed(fragments, start + first, start + last)
    marks = list(_marks(_joined(shown), set().union(*met), tokens))
    return hit._replace(passage=passage._replace(line=shown[0].line, text=_joined(shown), marks=marks))


def _fragments(text: str) -> Iterator[_Fragment]:
    line, position = 1, 0
    for found in _FRAGMENT.finditer(text):
        line += text.count("\n", position, found.start())
        position = found.start()
        yield _Fragment(line, found[0])


def _joined(fragments: Sequence[_Fragment]) -> str:
    return " ".join(" ".join(fragment.text for fragment in fragments).split())


def _windows(fragments: Sequence[_Fragment]) -> Iterator[tuple[int, int]]:
    """The starts and stops of runs of fragments, each of two halves."""
    cuts, length = [0], 0
    for position, fragment in enumerate(fragments, 1):
        length += len(fragment.text)
        if length >= _LENGTH // 2 or position == len(fragments):
            cuts.append(position)
            length = 0
    return zip(cuts[:-2], cuts[2:], strict=True) if len(cuts) > 2 else iter([(0, len(fragments))])


def _shortest_cover(words: list[set[str]], met: list[set[str]]) -> tuple[int, int]:
    """The first and the last of the fewest fragments that have, of each set of words that were `met`, one."""
    has = [{term for term, own in enumerate(met) if not own.isdisjoint(found)} for found in words]
    wanted, best = set().union(*has), (0, len(words) - 1)
    for first in range(len(words)):
        covered: set[int] = set()
        for last in range(first, min(len(words), first + best[1] - best[0])):
            covered |= has[last]
            if covered == wanted:
                best = first, last
                break
    return best


def _completed(fragments: Sequence[_Fragment], first: int, last: int) -> Sequence[_Fragment]:
    """Those from `first` to `last`, and what follows in the same paragraph while they are short."""
    length = sum(len(fragment.text) for fragment in fragments[first : last + 1])
    while last + 1 < len(fragments) and fragments[last + 1].line <= fragments[last].line + 1:
        length += len(fragments[last + 1].text)
        if length > _LENGTH * 2 // 3:
            break
        last += 1
    return fragments[first : last + 1]


def _marks(text: str, met: set[str], tokens: Any) -> Iterator[tuple[int, int]]:
    """Where the words that were `met` stand. One that is spelt otherwise is marked from space to space."""
    for chunk in re.finditer(r"\S+", text):
        if words := sorted(met.intersection(tokens(chunk[0])), key=len, reverse=True):
            spans = [
                own.span() for own in re.finditer("|".join(map(re.escape, words)), chunk[0], re.IGNORECASE)
            ]
            for start, stop in spans or [(0, len(chunk[0]))]:
                yield chunk.start() + start, chunk.start() + stop
