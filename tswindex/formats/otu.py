"""QIIME's tables of counts, with a row for each taxon and a column for each sample."""

import math
from collections.abc import Sequence

from .files import ENCODING, FormatError, PathLike, place
from .tables import Table, find_name, name_key, require_name

_ID_COLUMNS = ("OTU ID", "OTU", "Feature ID", "ASV ID", "ASV")
_ANNOTATIONS = {"taxon", "taxonomy", "consensuslineage"}


def read_otu_table(
    path: PathLike, *, only: Sequence[str] = (), encoding: str = ENCODING, quotes: bool | None = None
) -> dict[str, dict[str, float]]:
    """`{sample: {taxon: count}}`, without the zero counts, for all samples or `only` those named."""
    table = Table(path, [*_ID_COLUMNS, "taxon"], header=True, encoding=encoding, quotes=quotes)
    taxa = find_name(table.names, _ID_COLUMNS, table.where) or 0
    columns = [require_name(table.names, [name], table.where, "--columns") for name in only] or [
        i for i, name in enumerate(table.names) if i != taxa and name_key(name) not in _ANNOTATIONS
    ]
    if not columns:
        raise FormatError(table.where, "expected a header of '#OTU ID' and the names of the samples")
    samples: dict[str, dict[str, float]] = {}
    for name in (table.names[column] for column in columns):
        if name in samples:
            raise FormatError(table.where, f"two samples are named {name!r}")
        samples[name] = {}
    lines: dict[str, int] = {}
    for line, cells in table:
        taxon = cells[taxa].strip()
        if lines.setdefault(taxon, line) != line:
            raise FormatError(place(path, line), f"the taxon {taxon!r} is also on line {lines[taxon]}")
        present = [column for column in columns if cells[column] not in ("0", "0.0")]
        for column, count in zip(present, table.numbers((line, cells), present), strict=True):
            name = table.names[column]
            if not 0 <= count < math.inf:
                raise FormatError(
                    place(path, line), f"sample {name!r} has {count}; counts are finite and >= 0"
                )
            if count:
                samples[name][taxon] = count
    return samples
