"""Real text that every machine has: the docstrings of Python's standard library."""

import importlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

from ..formats.records import Record

# Modules that are imported without side effects.
_MODULES = """
    argparse array ast asyncio base64 binascii bisect builtins bz2 calendar cmath codecs collections
    colorsys concurrent.futures configparser contextlib copy csv dataclasses datetime decimal difflib dis
    email email.message email.utils enum filecmp fileinput fnmatch fractions functools gc getpass gettext
    glob graphlib gzip hashlib heapq hmac html html.parser http.client http.cookies http.server importlib
    inspect io ipaddress itertools json keyword linecache locale logging lzma math mimetypes multiprocessing
    operator os os.path pathlib pickle pkgutil platform pprint queue random re sched secrets select shlex
    shutil signal smtplib socket socketserver sqlite3 ssl stat statistics string struct subprocess sys
    tarfile tempfile textwrap threading time timeit tokenize tomllib traceback tracemalloc types unicodedata
    unittest urllib.parse urllib.request uuid warnings wave weakref webbrowser xml.etree.ElementTree zipfile
    zlib zoneinfo
"""
_FEWEST_WORDS = 4


def docstring_records() -> Iterator[Record]:
    """The opening sentence of each public function, class and method, under its shallowest name."""
    seen = set()
    for name, member in sorted(_public_members(), key=lambda named: named[0].count(".")):
        text = _summary(member.__doc__)
        if len(text.split()) >= _FEWEST_WORDS and text not in seen:
            seen.add(text)
            yield Record(text, name, name)


def _public_members() -> Iterator[tuple[str, Any]]:
    for module_name in _MODULES.split():
        try:
            module = importlib.import_module(module_name)
        except ImportError:  # Python can be built without ssl, sqlite3 or lzma
            continue
        for name, member in _documented(module, getattr(module, "__all__", None)):
            full_name = f"{module_name}.{name}".removeprefix("builtins.")
            yield full_name, member
            if inspect.isclass(member):
                yield from ((f"{full_name}.{inner}", method) for inner, method in _documented(member, None))


def _documented(owner: Any, exported: list[str] | None) -> Iterator[tuple[str, Any]]:
    for name, member in sorted(vars(owner).items()):
        public = not name.startswith("_") and (exported is None or name in exported)
        if (
            public
            and (inspect.isroutine(member) or inspect.isclass(member))
            and isinstance(member.__doc__, str)
        ):
            yield name, member


def _summary(docstring: str) -> str:
    """The first sentence that is not a signature."""
    paragraphs = (" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", docstring))
    prose = next((paragraph for paragraph in paragraphs if not re.match(r"[\w.]+\(", paragraph)), "")
    return re.split(r"(?<=[a-z)]\.) (?=[A-Z])", prose)[0]
