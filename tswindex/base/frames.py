"""Other libraries' tables: those of pandas, polars and pyarrow, which narwhals makes alike, and BIOM's.

narwhals is imported only when a table or a column is met, since most programs have none.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .names import Labelled, Names

_LIBRARIES = frozenset(["pandas", "polars", "pyarrow"])


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def is_column(value: Any) -> bool:
    """Whether it is a series, an index or an array of one of those libraries."""
    if type(value).__module__.partition(".")[0] not in _LIBRARIES:
        return False
    return hasattr(value, "__len__") and not (is_frame(value) or hasattr(value, "as_py"))


def is_missing(value: Any) -> bool:
    """Whether it is None, or one of pandas' two marks. A NaN is a number."""
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def python_values(values: Any) -> Any:
    """A column, or a list of pyarrow's scalars, as Python's values, with None for what is missing.

    Anything else is returned as it is.
    """
    if isinstance(values, list):
        if values and hasattr(values[0], "as_py"):
            return [value.as_py() if hasattr(value, "as_py") else value for value in values]
        return values
    if not is_column(values):
        return values
    if hasattr(values, "to_pylist"):  # narwhals takes only the chunked arrays of pyarrow
        return values.to_pylist()
    import narwhals as nw

    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return list(values)
    found = series.to_list()
    for position in series.is_null().to_numpy().nonzero()[0].tolist():
        found[position] = None
    return found


def column_names(frame: Any) -> Names:
    return tuple(map(str, getattr(frame, "column_names", None) or frame.columns))


def frame_rows(frame: Any) -> list[dict[str, Any]]:
    """A dict of Python's values for each row."""
    table = _narwhals(frame)
    columns = [python_values(series.to_native()) for series in table.iter_columns()]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def frame_numbers(frame: Any) -> Labelled:
    """The columns as a matrix, with NaN for what is missing. One of other values raises `ValueError`."""
    names = column_names(frame)
    values = (frame if hasattr(frame, "to_numpy") else _narwhals(frame)).to_numpy()
    if values.dtype.kind not in "biuf":
        columns = [_as_floats(name, column) for name, column in zip(names, values.T, strict=True)]
        values = np.array(columns).T.reshape(values.shape)
    return Labelled(values, names)


def labelled_column(value: Any) -> Any:
    """A series of pandas with its labels, unless they are only the numbers of some rows of a longer table."""
    if not (is_column(value) and hasattr(value, "keys")):
        return value
    labels = value.keys().tolist()
    if all(isinstance(label, int) for label in labels) and sorted(labels) != list(range(len(labels))):
        return value
    return Labelled(value.to_numpy(), tuple(map(str, labels)))


def has_names(item: Any) -> bool:
    """Whether an item names its coordinates or bins."""
    return is_frame(item) or isinstance(labelled_column(item), Labelled)


def is_biom_table(value: Any) -> bool:
    return hasattr(value, "matrix_data") and hasattr(value, "ids")


def biom_samples(table: Any) -> Iterator[dict[str, float]]:
    """`{taxon: count}` for each sample of a `biom.Table`."""
    taxa, matrix = table.ids(axis="observation").astype(object), table.matrix_data.tocsc()
    for sample in range(matrix.shape[1]):
        own = slice(matrix.indptr[sample], matrix.indptr[sample + 1])
        yield dict(zip(taxa[matrix.indices[own]], matrix.data[own].tolist(), strict=True))


def own_ids(batch: Any) -> list[str] | None:
    """The names of the samples, if the batch is a `biom.Table`."""
    return [str(name) for name in batch.ids()] if is_biom_table(batch) else None


def _as_floats(name: str, column: np.ndarray) -> np.ndarray:
    values = [np.nan if is_missing(value) else value for value in column]
    for value in values:
        if isinstance(value, str | bytes | np.datetime64 | np.timedelta64) or not hasattr(value, "__float__"):
            raise ValueError(f"the column {name!r} holds {value!r:.40}; select the columns of numbers")
    return np.array(values, np.float64)


def _narwhals(frame: Any) -> Any:
    import narwhals as nw

    if type(frame).__name__ == "RecordBatch":
        import pyarrow as pa

        frame = pa.Table.from_batches([frame])
    return nw.from_native(frame, eager_only=True)
