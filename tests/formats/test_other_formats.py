"""Parquet, BIOM, QIIME 2, meshes and HTML, each written by its own library or by its specification."""

import datetime
import struct
import sys
import zipfile

import biom
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
from user_files import write

from tswindex.formats.errors import FormatError, Unreadable
from tswindex.formats.html import page_text
from tswindex.formats.qiime import newick_text

POINTS = [[0, 1, 2], [3, 4, 5], [6, 7, 8.5]]
SAMPLES = {"gut": {"A": 2, "B": 1}, "soil": {"B": 3}}


def test_documents_in_parquet(read):
    day = datetime.date(2024, 5, 1)
    pl.DataFrame({"id": [7, 8], "Text": ["cat", None], "day": [day, None]}).write_parquet("a.parquet")
    found = [(record.id, record.item, record.metadata) for record in read("a.parquet", None)]
    assert found == [(7, "cat", {"day": day}), (8, "", {"day": None})]


def test_clouds_in_parquet_have_a_point_or_a_cloud_on_each_row(read):
    long = pd.DataFrame({"y": [1.0, 3, 5], "x": [0, 2, 4], "id": list("aab"), "weight": [1, 2, 3]}, [9, 5, 7])
    long.astype({"id": "category"}).to_parquet("long.parquet", row_group_size=1)
    nested = {"id": ["a", "b"], "points": [[[0, 1], [2, 3]], [[4, 5]]], "weights": [[1, 2], [3]]}
    pl.DataFrame(nested).write_parquet("nested.parquet")
    for name in "long.parquet", "nested.parquet":
        records = read(name, None, "clouds")
        assert [record.id for record in records] == nested["id"]
        assert [np.asarray(record.item.points).tolist() for record in records] == nested["points"]
        assert [record.item.weights.tolist() for record in records] == nested["weights"]


def test_histograms_and_counts_in_parquet(noted):
    frame = pd.DataFrame(SAMPLES).fillna(0)
    frame.to_parquet("taxa.parquet")
    frame.T.to_parquet("samples.parquet")
    for name in "taxa.parquet", "samples.parquet":
        assert {r.id: r.item for r in noted(name, None, "phylogeny", ["A", "B"])[0]} == SAMPLES
    rows = noted("samples.parquet", None, "histograms")[0]
    assert [(r.id, r.item.names, r.item.values.tolist()) for r in rows] == [
        ("gut", ("A", "B"), [2, 1]),
        ("soil", ("A", "B"), [0, 3]),
    ]


def test_a_missing_number_in_parquet_is_named(read):
    pl.DataFrame({"x": [1.0, None]}).write_parquet("a.parquet")
    with pytest.raises(FormatError, match="row 2: the number in column 'x' is missing"):
        read("a.parquet", None, "clouds")


def test_biom_1_and_2_and_qza(read):
    sites = [{"site": "colon"}, {"site": "field"}]
    table = biom.Table(np.array([[2, 0], [1, 3]]), ["A", "B"], list(SAMPLES), sample_metadata=sites)
    write("one.biom", table.to_json("test"))
    write("one.biom.gz", table.to_json("test"))
    with h5py.File("two.biom", "w") as file:
        table.to_hdf5(file, "test")
    with zipfile.ZipFile("table.qza", "w") as archive:
        archive.write("two.biom", "1f0e/data/feature-table.biom")
    with zipfile.ZipFile("tree.qza", "w") as archive:
        archive.writestr("2a7c/data/tree.nwk", "(A:1,B:2);")
    for name in "one.biom", "one.biom.gz", "two.biom", "table.qza":
        records = read(name, None, "phylogeny")
        assert {record.id: record.item for record in records} == SAMPLES
        assert [record.metadata for record in records] == sites
    assert newick_text("tree.qza") == "(A:1,B:2);"
    with pytest.raises(FormatError, match=r"artifact with tree\.nwk, not with feature-table\.biom"):
        read("tree.qza", None, "phylogeny")


def ply(encoding, body):
    properties = "".join(f"property float {name}\n" for name in ("y", "x", "z", "intensity"))
    return f"ply\nformat {encoding} 1.0\nelement vertex 3\n{properties}end_header\n".encode() + body


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.off", "OFF\n# a triangle\n3 1 0\n0 1 2\n3 4 5\n6 7 8.5\n3 0 1 2\n"),
        ("a.off", "OFF3 0 0\n0 1 2\n3 4 5\n6 7 8.5\n"),
        ("a.ply", ply("ascii", b"1 0 2 9\n4 3 5 9\n7 6 8.5 9\n")),
        ("a.ply.gz", ply("binary_big_endian", struct.pack(">12f", 1, 0, 2, 9, 4, 3, 5, 9, 7, 6, 8.5, 9))),
    ],
)
def test_the_vertices_of_a_mesh(read, name, content):
    (record,) = read(name, content, "clouds")
    assert np.asarray(record.item).tolist() == POINTS


def test_a_property_of_the_vertices_as_weights(read):
    (record,) = read(
        "a.ply", ply("ascii", b"1 0 2 1\n4 3 5 2\n7 6 8 3\n"), "clouds", weight_column="intensity"
    )
    assert record.item.weights.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("space", "name", "content", "message"),
    [
        ("clouds", "a.ply", ply("ascii", b"1 0 2 9\n"), "cut short|not a whole PLY"),
        ("clouds", "a.ply", ply("binary_big_endian", b"1234"), "not a whole PLY"),
        ("clouds", "a.off", "OFF\n3 0 0\n0 1 2\n", "not a whole OFF"),
        ("clouds", "a.off", "nOFF\n4\n1 0 0\n0 1 2 3\n", "other than three dimensions"),
        ("clouds", "a.parquet", "x,y\n1,2\n", "not a whole Parquet"),
        ("phylogeny", "a.biom", "{}", "not a whole BIOM"),
    ],
)
def test_damage_is_named(read, space, name, content, message):
    with pytest.raises(FormatError, match=message):
        read(name, content, space)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"PK\x03\x04\x14\x00", "a spreadsheet"),
        ("a.csv", b"PK\x03\x04\x14\x00", "a zip archive"),
        ("a.pdf", b"%PDF-1.4\n1 0 obj\n", "a PDF"),
        ("a.png", b"\x89PNG\r\n", "an image"),
        ("a.svg", b"<svg/>", "an image"),
        ("a.pkl", b"\x80\x04\x95", "a pickle"),
        ("a.txt", b"\x1f\x8b\x08", "gzip"),
        ("a.h5", b"\x89HDF\r\n", "HDF5"),
        ("a.dat", b"\x01\x02\xff\x00\x00\x00", "binary data"),
    ],
)
def test_a_format_that_is_not_read_is_never_blamed_on_its_encoding(read, name, content, message):
    with pytest.raises(Unreadable, match=message) as raised:
        read(name, content)
    assert "encoding" not in str(raised.value)


@pytest.mark.parametrize(
    ("module", "space", "name", "extra"),
    [
        ("pyarrow.parquet", "clouds", "a.parquet", "parquet"),
        ("biom", "phylogeny", "a.qza", "biom"),
        ("trimesh.exchange.off", "clouds", "a.off", "mesh"),
    ],
)
def test_a_missing_library_names_its_extra(read, monkeypatch, module, space, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'tswindex\[{extra}\]'"):
        read(name, "OFF", space)


def test_a_page_is_its_text_on_the_lines_of_the_file():
    markup = (
        "<html><head><title>Tea</title><style>p { color: red }\n</style></head>\n<!-- note\n-->"
        "<p\nclass='x'>Gr<b>ee</b>n&nbsp;tea &amp; caf&eacute;</p><ul><li>one<li>two</ul>\n"
        "<script>if (a < b) hide()</script><![if x]><![odd]>Q&A"
    )
    lines = [line.split() for line in page_text(markup).split("\n")]
    assert lines == [["Tea"], [], [], [], ["Green", "tea", "&", "café", "one", "two"], ["Q&A"]]


def test_a_page_is_read_in_the_encoding_that_it_declares(read):
    (record,) = read("a.html", '<meta charset="ISO-8859-1"><p>café'.encode("latin-1"))
    assert (record.id, record.item.split()) == ("a.html", ["café"])
