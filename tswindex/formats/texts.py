"""Documents in plain text and HTML: one on each line, or one that fills a file."""

from collections.abc import Iterator

from .errors import STANDARD_INPUT, place
from .files import numbered_lines, of_one_item, open_bytes, text_blocks
from .html import declared_encoding, page_text
from .records import Record, Source
from .signatures import suffix

HTML_ENDINGS = (".html", ".htm", ".xhtml")


def line_documents(source: Source) -> Iterator[Record]:
    name = place(source.path)
    for number, line in numbered_lines(source.path, source.setting("encoding")):
        yield Record(line.strip(), f"{name}, line {number}")


def file_document(source: Source) -> Iterator[Record]:
    yield source.whole(document_text(source))


def document_text(source: Source) -> str:
    """The text of a file that is one document, with its lines where the file has them."""
    encoding = source.setting("encoding")
    if source.layout.format != "html" and suffix(source.path) not in HTML_ENDINGS:
        return of_one_item(text_blocks(source.path, encoding), source.path)
    if encoding is None and source.path != STANDARD_INPUT:
        with open_bytes(source.path) as stream:
            encoding = declared_encoding(stream.read(1024))
    return page_text(of_one_item(text_blocks(source.path, encoding), source.path))
