import csv
import io
import struct

import gudhi
import numpy as np
import pytest
import scipy.sparse

from tswindex.formats.diagrams import read_diagram
from tswindex.formats.errors import FormatError
from tswindex.formats.items import read_points
from tswindex.formats.otu import read_otu_table
from tswindex.formats.records import Source

INF = np.inf


@pytest.mark.parametrize("name", ["rips_on_tore3D_1307", "persistence_intervals_with_field"])
def test_gudhi_files_read_as_in_gudhi(data, name):
    path = data / "formats" / f"gudhi_{name}.pers"
    rows = read_diagram(path)
    expected = gudhi.read_persistence_intervals_grouped_by_dimension(str(path))
    assert len(rows) == sum(map(len, expected.values()))
    for dimension, intervals in expected.items():
        np.testing.assert_array_equal(rows[rows[:, 2] == dimension, :2], intervals)


@pytest.mark.parametrize(
    ("name", "counts"),
    [("ripser_sphere_3_192.txt", [192, 53, 1]), ("ripser_projective_plane.txt", [13, 1, 1])],
)
def test_ripser_files(data, name, counts):
    rows = read_diagram(data / "formats" / name)
    assert np.bincount(rows[:, 2].astype(int)).tolist() == counts
    assert rows[np.isinf(rows[:, 1])].tolist() == [[0, INF, 0]]


def test_dipha_perseus_and_hera_files(data):
    folder = data / "formats"
    for name, count in [("dipha_smooth_def.diagram", 92), ("dipha_sphere_3.diagram", 39)]:
        rows = read_diagram(folder / name)
        assert (len(rows), np.isinf(rows).sum(), rows[:, 2].min()) == (count, 1, 0)
    binary, text = read_diagram(folder / "hera_test_5_A.pd.dipha"), read_diagram(folder / "hera_test_5_A.txt")
    np.testing.assert_allclose(binary[:, :2], text, rtol=1e-5)
    diagrams = [read_diagram(folder / f"perseus_{d}.txt", perseus=True) for d in range(3)]
    assert [rows.shape for rows in diagrams] == [(25, 2), (85, 2), (0, 2)]
    assert all((rows[:, 1] > rows[:, 0]).all() for rows in diagrams)
    assert read_diagram(data / "hera" / "test_inf_1_A").tolist() == [[-INF, INF], [-INF, INF], [2, 1]]


DIPHA = struct.pack("<qqq qdd qdd", 8067171840, 2, 2, -1, 0, 9, 1, 2, 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.pers", "# comment\r\n0 0 inf\r\n\r\n1\t2. 3"),
        ("d.pers.gz", "11 0 0 Inf\n11 1 2 3\n"),
        (
            "d.txt",
            "range\npersistence intervals in dim 0:\n [0, )\npersistence intervals in dim 1:\n [2,3): {}\n",
        ),
        ("d.diagram", DIPHA),
        ("d.csv", "Dim;Birth;Death\n0;0,0;Inf\n1;2,0;3\n"),
    ],
)
def test_one_diagram_in_each_format(read, name, content):
    (record,) = read(name, content, "diagrams")
    assert (record.id, record.item.tolist()) == (name, [[0, INF, 0], [2, 3, 1]])


@pytest.mark.parametrize(("perseus", "death"), [(True, INF), (False, -1)])
def test_the_user_says_what_minus_one_means(read, perseus, death):
    assert read("d.txt", "1 4\n2 -1\n", "diagrams", perseus=perseus)[0].item.tolist() == [[1, 4], [2, death]]


ROWS = [["id", "text", "topic"], ["a", 'say "hi", twice; then\nleave', "x"], ["b", "naïve", "y"]]


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        written(),
        written(lineterminator="\r", quoting=csv.QUOTE_ALL),
        written(delimiter="\t"),
        "\ufeff" + written(delimiter=";"),
        "sep=;\n" + written(delimiter=";"),
        "Notes of May\n\n" + written(delimiter="|"),
        "Text,,\nExported:,today,\n,,\n" + written() + ",,\n\n",
        written([[" ID", "Text ", "topic"], *ROWS[1:]]),
        written([[*row, "", ""] for row in ROWS]),
        written(ROWS[:2]) + written(ROWS[::2]),
    ],
)
def test_tables_as_spreadsheets_save_them(read, content):
    records = read("notes.CSV", content)
    assert [[record.id, record.item, record.metadata["topic"]] for record in records] == ROWS[1:]


def test_chosen_columns(read):
    options = {"columns": ["title", "abstract"], "id_column": "doc id", "keep": ["year"]}
    table = read("a.tsv.gz", "Doc_ID\tTitle\tAbstract\tyear\tx\n7\tone\ttwo\t1999\t0\n", **options)
    lines = read(
        "a.jsonl", '{"doc_id": "7", "title": "one", "abstract": "two", "year": "1999", "x": 0}', **options
    )
    for (record,) in (table, lines):
        assert (record.id, record.item, record.metadata) == ("7", "one\ntwo", {"year": "1999"})
    assert [record.item for record in read("b.csv", "1,one\n2,two", columns=["2"], header=False)] == [
        "one",
        "two",
    ]


@pytest.mark.parametrize(
    "content", ['["a b", {"text": "c"}]', '\n[\n "a b",\n "c"\n]', '"a b"\n{"text": "c"}']
)
def test_a_json_file_is_an_array_or_lines(read, content):
    assert [record.item for record in read("a.json", content)] == ["a b", "c"]


def test_a_typeset_minus_sign(read):
    assert read("c.csv", "−1,2\n3,−4e−1", "clouds")[0].item.tolist() == [[-1, 2], [3, -0.4]]


def test_lines_keep_their_numbers(read):
    records = read("a.txt", "one\u2028more\r\n\r\n café \r\n".encode("utf-16"), encoding="utf-16")
    assert [record[:2] for record in records] == [
        ("one\u2028more", "a.txt, line 1"),
        ("café", "a.txt, line 3"),
    ]


def test_a_folder_has_a_document_in_each_file(read, tmp_path):
    for name in ["b.md", "sub/a.txt", ".git/config", ".hidden"]:
        (tmp_path / "notes" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "notes" / name).write_text("two\nlines")
    found = [(record.id, record.item) for record in read("notes", None)]
    assert found == [("notes/b.md", "two\nlines"), ("notes/sub/a.txt", "two\nlines")]
    assert [record.id for record in read("notes", None, glob="*.md")] == ["notes/b.md"]


def test_point_clouds_in_tables_and_json(read):
    table = read("c.csv", "id,x,y,weight,label\na,0,1,2,cat\na,2,3,1,cat\nb,4,5,1,dog\n", "clouds")
    lines = read(
        "c.jsonl", '{"id": "a", "points": [[0, 1], [2, 3]], "weights": [2, 1], "label": "cat"}', "clouds"
    )
    assert [record.id for record in table] == ["a", "b"]
    for record in (table[0], lines[0]):
        np.testing.assert_array_equal(record.item.points, [[0, 1], [2, 3]])
        np.testing.assert_array_equal(record.item.weights, [2, 1])
        assert record.metadata == {"label": "cat"}
    for name, content in [
        ("c.xyz", "1 1.5\n2 3"),
        ("c.csv", "1,1.5\n2,3"),
        ("c.csv", ",y,x\n0,1.5,1\n1,3,2"),
    ]:
        assert np.asarray(read(name, content, "clouds")[0].item).tolist() == [[1, 1.5], [2, 3]]


def test_histograms_in_every_format(read):
    rows = [[1, 0, 2.5], [0, 3, 0]]
    np.save("h.npy", rows)
    np.savez("h.npz", rows)
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(rows))
    for name, content in [
        ("h.npy", None),
        ("h.npz", None),
        ("sparse.npz", None),
        ("h.txt", "1 0 2.5\n0 3 0\n"),
        ("h.csv", "1;0;2,5\n0;3;0\n"),
        ("h.csv", ",0,1,2\na,1,0,2.5\nb,0,3,0\n"),
        ("h.jsonl", '[1, 0, 2.5]\n{"weights": [0, 3, 0]}'),
    ]:
        assert [np.asarray(record.item).tolist() for record in read(name, content, "histograms")] == rows
    np.save("line.npy", [1, 2, 3])
    assert read_points(Source("line.npy"))[0].tolist() == [[1], [2], [3]]
    assert read_points(Source("h.txt"))[0].tolist() == rows


def test_archives_of_point_sets(read, rng):
    points = rng.random((5, 2))
    np.savez("ragged.npz", points=points, offsets=[0, 2, 2, 5], labels=["a", "b", "c"], ids=[7, 8, 9])
    records = read("ragged.npz", None, "diagrams")
    assert [(r.id, len(r.item), r.metadata["label"]) for r in records] == [
        (7, 2, "a"),
        (8, 0, "b"),
        (9, 3, "c"),
    ]
    np.savez("named.npz", first=points[:2], second=points[2:])
    records = read("named.npz", None, "clouds")
    assert [(r.id, r.item.tolist()) for r in records] == [
        ("first", points[:2].tolist()),
        ("second", points[2:].tolist()),
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.array([{}], object)}, "pickles"),
        ({"points": np.ones((3, 2)), "offsets": [0, 4]}, "rise from 0 to 3"),
        ({"points": np.ones((3, 2)), "offsets": [0, 3], "ids": [1, 2]}, "'ids' has shape"),
        ({"a": np.ones(3)}, r"shape \(3,\)"),
    ],
)
def test_bad_archives(read, arrays, message):
    np.savez("a.npz", **arrays)
    with pytest.raises(FormatError, match=f"a.npz: .*{message}"):
        read("a.npz", None, "clouds")


def test_otu_table(tmp_path):
    text = "# Constructed from biom file\n#OTU ID\t1\t2\ttaxonomy\n007\t2.0\t0.0\tk__A; p__B\nb\t1\t3\tk__C\n"
    (tmp_path / "otu.txt").write_text(text)
    assert read_otu_table(tmp_path / "otu.txt") == {"1": {"007": 2, "b": 1}, "2": {"b": 3}}


def test_otu_table_with_other_columns(read):
    (record,) = read("otu.csv", "s1,Remarks,OTU_ID\n2,checked,a\n", "phylogeny", columns=["s1"])
    assert (record.id, record.item) == ("s1", {"a": 2})


def test_real_otu_table(data):
    path = data / "unifrac" / "otu-table.tsv"
    samples = read_otu_table(path)
    assert list(samples) == ["f2", "f1", "f3", "f4", "p2", "p1", "t1", "t2"]
    totals = np.loadtxt(path, usecols=range(1, 9)).sum(axis=0)
    assert [sum(counts.values()) for counts in samples.values()] == totals.tolist()


@pytest.mark.parametrize(
    ("space", "name", "content", "message"),
    [
        ("documents", "a.txt", b"fine\ncaf\xe9\n", "line 2: not UTF-8 text.*--encoding"),
        ("documents", "a.txt", "fine".encode("utf-16-le"), "line 1: a NUL byte, so not UTF-8"),
        ("documents", "a.jsonl", '"fine"\n{"text": ', "line 2: not JSON"),
        ("documents", "a.jsonl", '{"title": "a"}', "line 1: no 'text' among 'title'; choose with --columns"),
        ("documents", "a.jsonl", '{"text": "a", "id": 1.5}', "line 1: the id is 1.5"),
        ("documents", "a.csv", "", "the table is empty"),
        ("documents", "a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', "line 4: 3 cells, but 2 columns"),
        ("documents", "a.csv", 'id,text\n1,"open\n2,b\n', "line 2: a cell that opens with a quotation mark"),
        ("documents", "a.csv", "id,text\n,a\n", "line 2: the id is empty"),
        ("documents", "a.csv", "text,text\na,b\n", "2 columns are named 'text'"),
        ("documents", "a.npy", "", "not from numpy"),
        ("histograms", "a.csv", "a,1,2\nb,3,4\n", "line 1: is this row a header"),
        ("histograms", "a.csv", "0,1,2\n5,3,4\n", "line 1: is this row a header"),
        ("histograms", "a.csv", "a,b\n1,2\n3,\n", "line 3: '' in column 'b' is not a number"),
        ("histograms", "a.csv", 'a,b\n"1,234",2\n', "line 2: '1,234' in column 'a' is not a number"),
        ("clouds", "a.csv", "id,x\na,1\nb,2\na,3\n", "line 4: the rows of 'a' are apart"),
        ("clouds", "a.csv", "id,x\na,1\nTotal,1\n", "line 3: 'Total' looks like a row of totals"),
        ("clouds", "a.csv", "x;y\n0,5;1.200\n", "line 2: '1.200' in column 'y' .*--decimal ,"),
        ("documents", "a.json", '[\n"a",\n"b" "c"]', "line 3: not JSON"),
        ("clouds", "a.txt", "1 2\n3\n", "line 2: 1 numbers, but earlier lines have 2"),
        ("clouds", "a.npy", "text", "not a whole NumPy file"),
        ("diagrams", "a.txt", "1 4\n2 -1\n", "point 2 .*--perseus"),
        ("diagrams", "a.txt", "1 nan\n", "line 1: nan"),
        ("diagrams", "a.txt", "0.5 1 0\n", "0.5 is not a dimension"),
        ("diagrams", "a.txt", "persistence intervals in dim 0:\n [0,", "line 2: expected"),
        ("diagrams", "a.txt", " [0,1)\npersistence intervals in dim 1:", "line 1: an interval before"),
        ("diagrams", "a.diagram", DIPHA[:-1], "announces 2 DIPHA pairs"),
        ("phylogeny", "a.tsv", "#OTU ID\ta\ta\nx\t1\t2\n", "two samples are named 'a'"),
        ("phylogeny", "a.tsv", "#OTU ID\ta\nx\t1\nx\t2\n", "line 3: the taxon 'x' is also on line 2"),
        ("phylogeny", "a.tsv", "#OTU ID\ta\nx\t-1\n", "line 2: sample 'a' has -1"),
    ],
)
def test_faults_are_named(read, space, name, content, message):
    with pytest.raises(FormatError, match=f"^{name}.*{message}"):
        read(name, content, space)
