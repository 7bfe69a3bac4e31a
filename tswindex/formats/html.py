"""The text that a reader of an HTML page sees, with each word on the line where the file has it."""

import codecs
import re
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any

_HIDDEN = frozenset(["script", "style", "template"])
_INLINE = frozenset(
    """a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q s samp small span strike
    strong sub sup time tt u var wbr""".split()  # noqa: SIM905
)
"""These may stand inside a word. Any other tag ends one."""

_CHARSET = re.compile(rb"""(?i)<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""")


class _Extractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._line, self._hidden = 1, 0

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._hidden += tag in _HIDDEN
        if tag not in _INLINE:
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(0, self._hidden - (tag in _HIDDEN))
        if tag not in _INLINE:
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            line = max(self._line, self.getpos()[0])
            self.parts.append("\n" * (line - self._line) + data)
            self._line = line + data.count("\n")

    def parse_marked_section(self, i: int, report: Any = True) -> int:
        """HTML takes `<![…>` for a comment, where Python's parser may raise."""
        return self.parse_bogus_comment(i)


def page_text(markup: str) -> str:
    """The text of a page, without its tags, scripts and styles."""
    extractor = _Extractor()
    # The last tag releases the text before it. What the parser still holds then is a tag or a comment that
    # never ends, which browsers drop too.
    extractor.feed(markup + "<br>")
    return "".join(extractor.parts)


def declared_encoding(head: bytes) -> str | None:
    """The encoding that the first bytes of a page name. As in browsers, Latin-1 means Windows' superset."""
    if not head.startswith(codecs.BOM_UTF8) and (found := _CHARSET.search(head)):
        with suppress(LookupError):
            name = codecs.lookup(found[1].decode()).name
            "".encode(name)
            return None if name.startswith("utf") else "cp1252" if name in ("iso8859-1", "ascii") else name
    return None
