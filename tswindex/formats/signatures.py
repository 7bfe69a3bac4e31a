"""Telling what a file is from its ending and its first bytes, to name a format that is not read."""

import os

from .errors import PathLike

_SHEET = "save it as CSV"
_PROSE = "save it as text or HTML"

_BY_ENDING = {
    ending: description
    for endings, description in {
        ".xlsx .xlsm .xls .ods .numbers": f"a spreadsheet, which is not read; {_SHEET}",
        ".docx .doc .odt .rtf .pages .epub": f"a word processor's file, which is not read; {_PROSE}",
        ".pptx .ppt .odp": f"a presentation, which is not read; {_PROSE}",
        ".png .jpg .jpeg .gif .tif .tiff .bmp .webp .ico .heic .svg .eps": "an image, which is not read",
        ".mp3 .wav .flac .ogg .mp4 .mov .mkv .avi": "sound or video, which is not read",
        ".zip .tar .tgz .7z .rar .jar .whl": "an archive, which is not read; unpack it",
        ".bz2 .xz .zst .lz4": "compressed other than by gzip, which is not read; decompress it",
        ".pkl .pickle .joblib .pt .pth": "a pickle, which is never read; save it as .npz or Parquet",
        ".rds .rdata .rda .mat .sav .dta .fcs": f"another program's data, which is not read; {_SHEET}",
        ".las .laz .pcd .stl .obj .glb": "a 3-D format that is not read; save it as PLY or OFF",
        ".pyc .so .o .a .dll .dylib .exe .class": "compiled code, which is not read",
        ".qzv": "a QIIME 2 visualisation, which is not read; give the .qza",
    }.items()
    for ending in endings.split()
}

_BY_SIGNATURE = {
    b"%PDF-": f"a PDF, which is not read; {_PROSE}",
    b"{\\rtf": _BY_ENDING[".rtf"],
    b"\x89PNG": _BY_ENDING[".png"],
    b"\xff\xd8\xff": _BY_ENDING[".jpg"],
    b"PK\x03\x04": "a zip archive, which is not read, unless its name ends in .npz or .qza",
    b"\xd0\xcf\x11\xe0": "a Microsoft Office file, which is not read; save it as CSV or text",
    b"\x1f\x8b": "gzip, which is read only if its name ends in .gz",
    b"\xfd7zXZ": _BY_ENDING[".xz"],
    b"\x28\xb5\x2f\xfd": _BY_ENDING[".zst"],
    b"\x89HDF": "HDF5, which is not read, unless it is BIOM (--format biom)",
    b"PAR1\x15": "Parquet; say --format parquet",
    b"\x93NUMPY": "a NumPy array; say --format numpy",
    b"ARROW1\0": "Arrow or Feather, which is not read; save it as Parquet",
    b"SQLite format 3": f"an SQLite database, which is not read; {_SHEET}",
    b"\x7fELF": _BY_ENDING[".so"],
}

_TEXTUAL = {".svg", ".eps", ".pcd", ".stl", ".obj"}
"""These formats are written in characters, so decoding would not refuse them."""


def suffix(path: PathLike) -> str:
    """The ending that tells the format: `.csv` for `Notes.CSV.gz`."""
    stem, dot, ending = os.path.basename(path).lower().removesuffix(".gz").rpartition(".")
    return dot + ending if stem else ""


def other_format(path: PathLike, head: bytes) -> str | None:
    """What a file that starts with `head` is, if it is known not to be plain text."""
    known = next((what for signature, what in _BY_SIGNATURE.items() if head.startswith(signature)), None)
    return _BY_ENDING.get(suffix(path), known) if known or suffix(path) in _TEXTUAL else None


def not_text(path: PathLike, head: bytes, encoding: str, at_nul: bool) -> str:
    """Why a file that starts with `head` is not text. Reading stopped `at_nul`, or at a wrong byte."""
    if suffix(path) in _BY_ENDING:
        return _BY_ENDING[suffix(path)]
    name = encoding.upper().removesuffix("-SIG")
    if min(head, default=9) >= 9 and not at_nul:
        return f"not {name} text; if it is text, name its encoding, such as cp1252 (--encoding)"
    if (b"\0" in head[::2]) != (b"\0" in head[1::2]) and head.count(0) > len(head) // 4:
        return f"a NUL byte, so not {name} text; if it is UTF-16, say --encoding utf-16-le or utf-16-be"
    if at_nul and head.count(0) <= len(head) // 20 and head.isascii():
        return "a NUL byte, so not text"
    return "binary data, in a format that is not read"
