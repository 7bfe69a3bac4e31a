"""Each row and column of a table is used, kept or named, and what reads in two ways is refused."""

import numpy as np
import pandas as pd
import pytest

from tswindex.formats import arrow, files
from tswindex.formats.errors import FormatError

TAXA = ("A", "B", "C")
SAMPLES = {"gut": {"A": 120, "B": 1}, "soil": {"A": 7, "B": 1, "C": 3}}
INF = np.inf


def values(record):
    return np.asarray(getattr(record.item, "points", record.item)).tolist()


@pytest.mark.parametrize(
    "content",
    [
        '"gut"\t"soil"\n"A"\t120\t7\n"B"\t1\t1\n"C"\t0\t3\n',
        "gut\tsoil\nA\t120\t7\nB\t1\t1\nC\t0\t3\n",
        '"gut" "soil"\n"A" 120 7\n"B" 1 1\n"C" 0 3\n',
        "Counts of May\n\ngut;soil\nA;120;7\nB;1;1\nC;0;3\n",
        '"","gut","soil"\n"A",120,7\n"B",1,1\n"C",0,3\n',
        "#OTU ID\tgut\tsoil\tTaxon\tConfidence\nA\t120\t7\tx\t0.99\nB\t1\t1\ty\t0.7\nC\t0\t3\ty\t1\n",
        "Feature ID,Genus,gut,note,soil\nA,x,120,ok,7\nB,,1,,1\nC,y,0,new,3\n",
        "\tA\tB\tC\ngut\t120\t1\t0\nsoil\t7\t1\t3\n",
        "A\tB\tC\ngut\t120\t1\t0\nsoil\t7\t1\t3\n",
        "sample-id,C,B,A,site\ngut,0,1,120,x\nsoil,3,1,7,y\n",
        "label\tGroup\tnumOtus\tA\tB\tC\n0.03\tgut\t3\t120\t1\t0\n0.03\tsoil\t3\t7\t1\t3\n",
    ],
)
def test_a_table_of_counts_as_each_program_writes_it(noted, content):
    records, _ = noted("otu.txt", content, "phylogeny", TAXA)
    assert {record.id: record.item for record in records} == SAMPLES


def test_samples_in_rows_without_names_keep_their_first_taxon(noted):
    records, _ = noted("otu.csv", "A,B,C\n120,1,0\n7,1,3\n", "phylogeny", TAXA)
    assert [(record.id, record.item) for record in records] == [(None, own) for own in SAMPLES.values()]


def test_rs_header_above_taxa_and_samples_that_are_numbers(noted):
    records, _ = noted("otu.tsv", "7\t8\n101\t5\t6\n102\t0\t1\n", "phylogeny", ["101", "102"])
    assert {record.id: record.item for record in records} == {"7": {"101": 5}, "8": {"101": 6, "102": 1}}


@pytest.mark.parametrize(
    "content",
    [
        '"dimension","Birth","Death"\n"1",0,0,2\n"2",1,0.5,1.5\n',
        "dimension,Birth,Death\n1,0,0,2\n2,1,0.5,1.5\n",
        "birth,death,homology_dim\n0,2,0\n0.5,1.5,1\n",
        "Unnamed: 0,birth,death,Hom-Dim,persistence\n0,0,2,0,2.25\n1,0.5,1.5,1,1\n",
        "0,0,2,0,0,0,1,1,0\n1,0.5,1.5,1,1,0,2,2,0\n",
    ],
)
def test_a_diagram_keeps_its_dimensions(read, content):
    assert [*map(values, read("d.csv", content, "diagrams"))] == [[[0, 2, 0], [0.5, 1.5, 1]]]


@pytest.mark.parametrize("name", ["d.csv", "d.txt"])
def test_cubical_ripsers_largest_float_means_never(read, name):
    content = "0,0,1.79769e+308,0,0,0,1,1,0\n1,2,5,1,1,0,2,2,0\n".replace(",", "," if "csv" in name else " ")
    assert values(read(name, content, "diagrams")[0]) == [[0, INF, 0], [2, 5, 1]]


def test_ripsers_representatives_are_passed_over(read):
    content = (
        "persistent homology intervals in dim 0:\n [0, ):  {[3]:1}\n"
        "persistent homology intervals in dim 1:\n [1,2):\n{[0,1] (1),\n [0,2] (1)}\n{[0,1] (1)}\n"
    )
    assert values(read("d.txt", content, "diagrams")[0]) == [[0, INF, 0], [1, 2, 1]]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("index,x,y\n0,1,5\n1,2,6\n", "left out index"),
        ("row,x,y\n1,1,5\n2,2,6\n", "left out row"),
        ("Unnamed: 0,y,x\n0,5,1\n1,6,2\n", "left out Unnamed: 0"),
        ('"X","x","y"\n1,1,5\n2,2,6\n', "left out X"),
        ('"x","y"\n"p",1,5\n"q",2,6\n', "left out the unnamed column 1"),
        ("x,y,label\n1,5,a\n2,6,b\n", "left out, as varying in an item, label"),
        ("x,shape_id,y,site\n1,4,5,n\n2,4,6,n\n", "kept shape_id, site"),
        ("Scan 4\nExported:,today\nx,y\n1,5\n2,6\n", "left out the title 'Scan 4', 'Exported: today'"),
        ("u,v,label\n1,5,x\n2,6,x\n", "coordinates u, v; kept label"),
        ("x,y\n1,5\nx,y\n2,6\n", "left out repeats of the header"),
        ("Scan 4\n1;5,0\n\n2;6\n", "coordinates from columns 1, 2"),
    ],
)
def test_what_is_no_coordinate_is_named(noted, content, said):
    (record,), notes = noted("c.csv", content, "clouds")
    assert values(record) == [[1, 5], [2, 6]]
    assert said in notes


def test_a_row_that_equals_a_header_of_numbers_is_kept(read):
    assert values(read("c.csv", "0,1\n0,1\n2,3\n", "clouds", header=True)[0]) == [[0, 1], [2, 3]]
    assert [values(record) for record in read("h.csv", ",0,1\na,0,1\n", "histograms")] == [[0, 1]]
    assert [record.item for record in read("t.csv", "text\ntext\nmore\n")] == ["text", "more"]


def test_plain_text_takes_the_options_of_a_table(noted):
    (cloud,), notes = noted(
        "a.xyz", "0 0 0 255 0 9\n1  0\t0 255 0 9 # red\n", "clouds", columns=["1", "2", "3"]
    )
    assert (values(cloud), cloud.metadata) == ([[0, 0, 0], [1, 0, 0]], {})
    assert "left out 4, 5, 6" in notes
    (diagram,), _ = noted("g.txt", "0 3 0\n2 5 1\n", "diagrams", columns=["1", "2", "3"])
    assert values(diagram) == [[0, 3, 0], [2, 5, 1]]
    (cloud,), _ = noted("a.pts", "2\n0 1 7\n2 3 8\n", "clouds", skip_rows=1, weight_column="3")
    assert (values(cloud), cloud.item.weights.tolist()) == ([[0, 1], [2, 3]], [7, 8])
    (cloud,), _ = noted("a.txt", "CD4 CD3\n1 2\n", "clouds")
    assert cloud.item.names == ("CD4", "CD3")


@pytest.mark.parametrize("mark", ";|\t")
def test_one_column_whose_texts_all_hold_a_delimiter(read, mark):
    texts = [f"red{mark} green", f"blue{mark} pink", f"tan{mark} grey"]
    assert [record.item for record in read("a.csv", "\n".join(["text", *texts]))] == texts


def test_the_user_names_the_delimiter_and_the_title(read):
    assert [record.item for record in read("a.csv", "text\nred, green\n", delimiter="\t")] == ["red, green"]
    records = read("a.csv", "a:b\n1:2\nid:text\n7:cat\n", delimiter=":", skip_rows=2)
    assert [(record.id, record.item) for record in records] == [("7", "cat")]


@pytest.mark.parametrize(
    ("content", "layout", "count"),
    [
        ("#OTU ID;gut\nA;1.200\nB;30\n", {"decimal": ","}, 1200),
        ("#OTU ID;gut\nA;1.200\nB;30\n", {"decimal": "."}, 1.2),
        ("#OTU ID;gut\nA;1.200\nB;0.5\n", {}, 1.2),
        ("#OTU ID,gut\nA,1.200\nB,30.000\n", {}, 1.2),
        ("#OTU ID;gut\nA;1,200\nB;0,5\n", {}, 1.2),
        ("#OTU ID;gut\nA;1.200.000,5\n", {"decimal": ","}, 1200000.5),
        ('#OTU ID,gut\nA,"1,200.5"\n', {"decimal": "."}, 1200.5),
        ("#OTU ID\tgut\nA\t1,5\n", {"decimal": ","}, 1.5),
    ],
)
def test_decimal_marks(read, content, layout, count):
    assert read("otu.csv", content, "phylogeny", **layout)[0].item["A"] == count


@pytest.mark.parametrize(
    ("space", "name", "content", "message"),
    [
        (
            "phylogeny",
            "a.csv",
            "#OTU ID;gut\nA;1.200\nB;30\n",
            "line 2: '1.200' .* two ways; say --decimal ,",
        ),
        ("phylogeny", "a.csv", "#OTU ID;gut\nA;30\nB;1,200\n", "line 3: '1,200' .* two ways"),
        ("phylogeny", "a.tsv", "#OTU ID\tgut\nA\t12.500\nB\t30\n", "line 2: '12.500' .* two ways"),
        ("phylogeny", "a.tsv", "A\t120\t7\nB\t1\t1\n", "the taxon 'A' is where the header should be"),
        ("phylogeny", "a.tsv", "\tB\tC\nA\t1\t1\nB\t1\t0\n", "both the rows and the columns"),
        ("clouds", "a.csv", "x;y\n1.200;3\n", "line 2: '1.200' .* two ways"),
        ("clouds", "a.csv", "sample,x,y\n1,0,0\n2,0,1\n", "column 'sample' has both .*--id-column"),
        ("clouds", "a.csv", "CD3,CD4\n0.5,1,7\n0.25,2,7\n", "line 1: 2 cells, but later lines have 3"),
        ("clouds", "a.csv", "Exported,today\nCD3,CD4\n1,2\n", "line 2: 'CD3' .*--skip-rows"),
        ("clouds", "a.csv", "CD3,CD4\nn/a,2\n", "'n/a' in column 'CD3' is not a number"),
        ("clouds", "a.txt", "2\n0 1\n2 3\n", "line 2: .*--skip-rows"),
        ("diagrams", "a.csv", "sample,dimension,birth,death\ns1,1,0,2\ns2,1,0.5,1.5\n", "column 'sample'"),
        ("diagrams", "a.csv", "id,k,birth,death\na,0,0,2\na,1,0.5,1.5\n", "line 2: column 'k' has both"),
        ("diagrams", "a.csv", "0,0,2\n1,0.5,1.5\n", "3 columns without names"),
        ("diagrams", "a.txt", "0 3 0\n2 5 1\n", "two ways; .*--columns 1,2,3"),
        ("documents", "a.csv", "text\nred, green\nblue, pink\n", "line 2: 2 cells, .*--delimiter"),
        ("documents", "a.csv", "id,text\n1,red, green\n2,blue, pink\n", "line 2: 3 cells"),
        ("documents", "a.csv", "key,abstract,type\na,cats,document\nb,dogs,note\n", "line 1: no 'text'"),
        ("documents", "a.csv", "text,tag,tag\na,b,c\n", "2 columns are named 'tag'"),
    ],
)
def test_what_reads_in_two_ways_is_refused(noted, space, name, content, message):
    with pytest.raises(FormatError, match=message):
        noted(name, content, space, TAXA if space == "phylogeny" else ())


@pytest.mark.parametrize(
    ("earlier", "content", "expected"),
    [
        ({"columns": ["a", "b"]}, "t,b,a\n9,2,1\n", [[1, 2]]),
        ({"columns": ["a", "c"]}, "a,b\n1,2\n", [[1, 2]]),
        ({"skip_rows": 1}, "7,7\n1,2\n", [[1, 2]]),
        ({"skip_rows": 1}, "a,b\n1,2\n", [[1, 2]]),
        ({"header": True}, "0,1\n1,2\n", [[1, 2]]),
        ({"header": True}, "1,2\n", [[1, 2]]),
        ({"delimiter": ":"}, "a:b\n1:2\n", [[1, 2]]),
        ({"delimiter": ":"}, "a,b\n1,2\n", [[1, 2]]),
    ],
)
def test_earlier_settings_hold_where_they_fit(noted, earlier, content, expected):
    assert values(noted("c.csv", content, "clouds", earlier=earlier)[0][0]) == expected


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("large", [1, 2**30], ids=["pyarrow", "csv"])
def test_tables_that_pandas_writes_are_read_back_in_small_blocks(read, monkeypatch, seed, large):
    monkeypatch.setattr(files, "_BLOCK", 300)
    monkeypatch.setattr(arrow, "_LARGE", large)
    rng = np.random.default_rng(seed)
    ids = np.repeat([f"c{number}" for number in range(40)], rng.integers(1, 30, 40))
    labels = {name: rng.choice(["a", "b;c", 'd, "e"', "f\ng", "é"]) for name in ids}
    frame = pd.DataFrame({"id": ids, "u": rng.normal(size=len(ids)), "v": rng.integers(-5, 5, len(ids))})
    frame = frame.assign(label=frame["id"].map(labels))[rng.permutation(["id", "u", "v", "label"])]
    sep = ",;\t|"[seed % 4]
    text = frame.to_csv(
        sep=sep, decimal="," if seed == 5 else ".", index=seed % 3 == 0, quoting=seed // 8 * 2
    )
    records = read("c.csv", text, "clouds", columns=["u", "v"], quotes=True)
    groups = frame.groupby("id", sort=False)
    assert [(record.id, values(record), record.metadata) for record in records] == [
        (name, rows[["u", "v"]].to_numpy().tolist(), {"label": labels[name]}) for name, rows in groups
    ]


@pytest.mark.parametrize("large", [1, 2**30], ids=["pyarrow", "csv"])
def test_a_fault_in_a_late_block_has_its_line(read, monkeypatch, large):
    monkeypatch.setattr(files, "_BLOCK", 300)
    monkeypatch.setattr(arrow, "_LARGE", large)
    rows = "id,x\n" + "a,1\n" * 500 + "\n" + "b,1\n" * 500
    with pytest.raises(FormatError, match="line 1003: '' in column 'x'"):
        read("c.csv", rows + "b,\n", "clouds")
    with pytest.raises(FormatError, match="line 1003: the rows of 'a' are apart"):
        read("c.csv", rows + "a,1\n" * 200, "clouds")
