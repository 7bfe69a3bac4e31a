"""Write the distances between all items, labelled as QIIME, R and scikit-bio read them."""

import csv
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...base.progress import tracked
from ..options import add_distance, add_encoding, add_filters, add_index, distance_of
from ..output import text_cell
from ..terminal import advise_refit


def declare(parser: ArgumentParser) -> None:
    add_index(parser)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a new .tsv, .csv or .npy file (default: standard output)")
    add_distance(add)
    add_filters(add)
    add_encoding(add)
    parser.set_defaults(output="tsv")


def run(options: Namespace) -> None:
    import numpy as np

    from ...index import Index
    from ..filters import selected_ids

    path = Path(options.file) if options.file not in (None, "-") else None
    if path and (path.exists() or not path.parent.is_dir()):
        raise ValueError(f"{path}: a matrix needs a new file in an existing folder")
    ending = path.suffix.lower() if path else ".tsv"
    index, distance = Index.load(options.index), distance_of(options)
    if not (ids := selected_ids(options, index)):
        raise ValueError(f"{options.index} has no items" + " that match" * bool(len(index)))
    labels = [] if ending == ".npy" else _labels(ids)
    if distance["distance"] == "tsw":
        advise_refit(index, options.index)
    matrix = index.pairwise(None if len(ids) == len(index) else [index[id] for id in ids], **distance)
    if path is None:
        return _write(sys.stdout, matrix, labels, "\t")
    file: Any = path.open("xb") if ending == ".npy" else path.open("x", encoding="utf-8", newline="")
    try:
        with file:
            if ending == ".npy":
                np.save(file, matrix)
            else:
                _write(file, matrix, labels, "," if ending == ".csv" else "\t")
    except BaseException:
        path.unlink()
        raise
    if ending == ".npy":  # which has no room for them
        print(*(text_cell(id) if isinstance(id, str) else id for id in ids), sep="\n")


def _labels(ids: Sequence[int | str]) -> list[str]:
    """scikit-bio strips labels, and takes a first one that starts with # for a comment."""
    labels = [text_cell(id) if isinstance(id, str) else str(id) for id in ids]
    labels = ["'" * (not label.strip() or label.lstrip().startswith("#")) + label for label in labels]
    for label in (label for label, count in Counter(map(str.strip, labels)).items() if count > 1):
        raise ValueError(f"two ids would both be labelled {label!r}; write a .npy file instead")
    return labels


def _write(file: Any, matrix: Any, labels: list[str], delimiter: str) -> None:
    """Each distance has all its digits, so it is read back as it was."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["", *labels])
    rows = zip(labels, matrix, strict=True)
    for label, row in rows if file.isatty() else tracked(rows, "Writing", "rows", len(labels)):
        writer.writerow([label, *row.tolist()])
