"""Tables of counts, with a row for each taxon as QIIME writes them, or with a row for each sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat

import numpy as np

from ..base.names import labels_rows, name_key
from .columns import Columns
from .delimited import DelimitedTable
from .dialect import Expected
from .errors import FormatError, PathLike, Unreadable, place
from .records import Record, Source
from .rows import checked_id, metadata_rows
from .table import Block, Table, without_totals

_TAXON_COLUMNS = ("OTU ID", "OTU", "Feature ID", "ASV ID", "ASV")
_SAMPLE_COLUMNS = ("Sample ID", "Sample name", "Sample", "Group", "id")
_ANNOTATIONS = frozenset(
    """taxon taxonomy consensuslineage lineage confidence consensus score identity pident evalue bootstrap
    sequence length total sum mean domain kingdom phylum class order family genus species""".split()  # noqa: SIM905
)
_MOTHUR = ("label", "numotus")

EXPECTED = Expected([*_TAXON_COLUMNS, "taxon", "Sample ID"], "counts of taxa")


def read_otu_table(path: PathLike) -> dict[str, dict[str, float]]:
    """`{sample: {taxon: count}}`, without the zero counts."""
    table = DelimitedTable(Source(str(path)), EXPECTED)
    return {str(record.id): record.item for record in sample_records(table)}


def sample_records(table: Table) -> Iterator[Record]:
    """A record for each sample. They are in rows if the header names tips of the tree, else in columns."""
    columns, taxa = Columns(table.names, table.where, table.source), set(table.source.names)
    if not table.has_header:
        raise FormatError(table.where, "a table of counts needs a header, to name its samples or its taxa")
    if columns.find(_TAXON_COLUMNS) is None:
        named = sum(name in taxa for name in table.names[1:])
        if named or (not taxa and columns.find(_SAMPLE_COLUMNS[:3]) is not None):
            return _in_rows(table, columns, taxa)
        if table.names[0] in taxa:
            raise FormatError(table.where, f"the taxon {table.names[0]!r} is where the header should be")
    return _in_columns(table, columns)


def _label_column(table: Table, columns: Columns, usual: Sequence[str]) -> int:
    """The column that names the rows."""
    if table.source.layout.id_column:
        return columns.require([table.source.layout.id_column], "id_column")
    found = columns.find([table.source.earlier.id_column or usual[0], *usual])
    if found is not None:
        return found
    return len(table.names) - 1 if table.names[-1] == "" else 0


def _in_columns(table: Table, columns: Columns) -> Iterator[Record]:
    labels, path = _label_column(table, columns, _TAXON_COLUMNS), place(table.source.path)
    others = [column for column in range(len(table.names)) if column != labels]
    chosen = [columns.require([name], "columns") for name in table.source.layout.columns or ()]
    samples = chosen or [column for column in others if _holds_counts(table, column)]
    if not samples:
        raise Unreadable(table.where, "expected a header of '#OTU ID' and the names of the samples")
    names = _distinct_names(table, samples, "samples")
    columns.note("a sample in each of the columns", samples)
    columns.note("left out", sorted(set(others) - set(samples)))
    counts: list[dict[str, float]] = [{} for _ in samples]
    rows: dict[str, int] = {}
    for block in without_totals(table, samples, [labels]):
        taxa = np.fromiter(map(str, block.cells[labels]), object)
        for taxon, row in zip(taxa, block.rows, strict=True):
            if rows.setdefault(taxon, row) != row:
                earlier = table.place(rows[taxon]).rpartition(", ")[2]
                raise FormatError(table.place(row), f"the taxon {taxon!r} is also on {earlier}")
        _check_counts(table, block, [f"sample {name!r}" for name in names])
        for own, values in zip(counts, block.numbers.T, strict=True):
            own.update(_nonzero(taxa, values))
    return (Record(own, f"{path}, sample {name!r}", name) for name, own in zip(names, counts, strict=True))


def _in_rows(table: Table, columns: Columns, tips: set[str]) -> Iterator[Record]:
    labels: int | None = _label_column(table, columns, _SAMPLE_COLUMNS)
    if table.names[0] in tips and labels == 0 and not table.source.layout.id_column:
        labels = None  # the samples have no names
    columns.check_keep()
    numbers = columns.chosen() or [
        column
        for column, name in enumerate(table.names)
        if column not in (labels, *(columns.to_keep() or ()))
        and (name in tips or (_holds_counts(table, column) and name_key(name) not in _MOTHUR))
    ]
    taxa = np.array(_distinct_names(table, numbers, "taxa"), object)
    columns.note("a sample on each row, with the taxa", numbers)
    kept = columns.metadata([*numbers, labels])
    columns.note("kept", kept)
    blocks = without_totals(table, numbers, kept if labels is None else [labels, *kept])
    head = list(islice(blocks, 1))
    if head and labels is not None:
        _check_orientation(table, head[0].cells[labels], taxa, tips)
    for block in chain(head, blocks):
        _check_counts(table, block, [f"taxon {name!r}" for name in taxa])
        places = [*map(table.place, block.rows)]
        samples = (_nonzero(taxa, counts) for counts in block.numbers)
        names = repeat(None) if labels is None else map(checked_id, block.cells[labels], places)
        yield from map(Record, samples, places, names, metadata_rows(table, block, kept))


def _check_orientation(table: Table, labels: np.ndarray, header: np.ndarray, tips: set[str]) -> None:
    """Samples and taxa may both be numbered, and then only the first cell can tell which are which."""
    down, across = (np.mean([str(name) in tips for name in names]) for names in (labels, header))
    if tips and down >= across and name_key(table.names[0]) not in map(name_key, _SAMPLE_COLUMNS[:4]):
        advice = "name the first column '#OTU ID' if the rows are taxa, or 'Sample ID' if they are samples"
        raise FormatError(
            table.where, f"both the rows and the columns have names of the tree's tips; {advice}"
        )


def _holds_counts(table: Table, column: int) -> bool:
    name = table.names[column]
    return not (name_key(name) in _ANNOTATIONS or labels_rows(name) or table.is_text(column))


def _distinct_names(table: Table, columns: Sequence[int], noun: str) -> list[str]:
    names = [table.names[column] for column in columns]
    for name, count in Counter(names).items():
        if count > 1:
            raise FormatError(table.where, f"two {noun} are named {name!r}")
    return names


def _check_counts(table: Table, block: Block, columns: Sequence[str]) -> None:
    for row, column in np.argwhere(~((block.numbers >= 0) & (block.numbers < np.inf)))[:1]:
        cause = f"{columns[column]} has {block.numbers[row, column]}; counts are finite and >= 0"
        raise FormatError(table.place(block.rows[row]), cause)


def _nonzero(taxa: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    present = counts.nonzero()[0]
    return dict(zip(taxa[present], counts[present].tolist(), strict=True))
