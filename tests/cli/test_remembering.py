"""An index remembers the names of its coordinates and bins, and how its files were read."""

import zipfile

import biom
import h5py
import numpy as np
import pytest
from user_files import write

import tswindex as tw


def nearest(ask, line):
    hit = ask(f"--exact -k 1 {line}")[0]["hits"][0]
    return hit["id"], hit["distance"]


def test_a_folder_of_clouds_with_their_columns_in_any_order(run, ask):
    write("cells/a.csv", "CD3,CD4,intensity,label\n0,5,1,ill\n1,6,3,ill\n")
    write("cells/b.csv", "label;cd4;Intensity;CD3\nwell;5;1;0\nwell;6;3;1\n")
    write("cells/README.md", "# Cells\nTwo tubes of blood.\n")
    said = run("build idx cells --space clouds --weight-column intensity").err
    assert "Read 2 clouds of 4 points in all; coordinates CD3, CD4" in said
    assert "weights from intensity" in said and "kept label" in said and "Skipped cells/README.md" in said
    assert [hit["distance"] for hit in ask("--exact --file cells/b.csv")[0]["hits"]] == [0, 0]
    write("c.csv", "CD3,CD8\n0,5\n")
    assert "c.csv: it has 'CD8' and lacks 'CD4'" in run("add idx c.csv", status=1).err


def test_chosen_columns_hold_for_later_files(run, ask):
    write("a.csv", "t,u,v\n9,0,5\n")
    write("b.csv", "v,t,u\n5,7,0\n")
    write("c.csv", "v,u\n5,0\n")
    run("build idx a.csv --space clouds --columns u --columns v")
    assert nearest(ask, "--file b.csv") == nearest(ask, "--file c.csv") == ("a.csv", 0)


def test_numbered_columns_hold_only_for_the_same_ending(run, ask):
    write("a.txt", "0 3 0\n2 5 1\n")
    write("b.txt", "2 5 1\n0 3 0\n")
    write("c.pers", "0 0 3\n1 2 5\n")
    run("build idx a.txt --space diagrams --columns 1,2,3")
    assert nearest(ask, "--file b.txt") == nearest(ask, "--file c.pers") == ("a.txt", 0)


def test_an_earlier_encoding_never_garbles_utf_8(run):
    write("a.csv", "id,text\né,cat\n".encode("cp1252"))
    write("b.csv", "id,text\nü,cat\n".encode("cp1252"))
    write("c.csv", "id,text\nñ,cat\n")
    run("build idx a.csv --vectors vectors.txt --encoding cp1252")
    assert "as before, --encoding cp1252" in run("add idx b.csv c.csv").err
    assert tw.Index.load("idx").ids == ["é", "ü", "ñ"]


def test_bins_are_matched_by_name(run, ask):
    write("support.csv", "bin,position\nlow,0\nmid,1\nhigh,5\n")
    write("a.csv", "id,high,low,mid\nx,0,1,0\n")
    run("build idx a.csv --space histograms --support support.csv")
    assert nearest(ask, "[0,0,1]") == ("x", 5)


def test_a_stack_of_images(run, ask, rng):
    images = rng.random((3, 4, 2))
    np.save("support.npy", np.argwhere(np.ones((4, 2))))
    np.save("stack.npy", images)
    np.save("one.npy", images[2])
    run("build idx stack.npy --space histograms --support support.npy")
    assert nearest(ask, "--file one.npy") == (2, 0)


def test_the_command_says_how_it_read_a_table(run):
    write("wide.csv", "\n".join(",".join(str(row + 0.5) for _ in range(300)) for row in range(2)))
    said = run("build idx wide.csv --space clouds").err
    assert "Read 1 cloud of 2 points; coordinates from columns 1, 2, 3, ..., 300 (300 in all)." in said


def test_a_qiime_table_with_its_tree(run, ask):
    table = biom.Table(np.array([[1, 0], [1, 1], [0, 3], [9, 0]]), ["A", "B", "C", "Z"], ["s1", "s2"])
    with h5py.File("table.biom", "w") as file:
        table.to_hdf5(file, "test")
    with zipfile.ZipFile("table.qza", "w") as archive:
        archive.write("table.biom", "1f0e/data/feature-table.biom")
    with zipfile.ZipFile("tree.qza", "w") as archive:
        archive.writestr("2a7c/data/tree.nwk", "(((A:1,B:2):3,C:4):-1e-05)root;")
    line = "build idx table.qza --space phylogeny --newick tree.qza"
    assert "--negative-lengths zero" in run(line, status=1).err
    line += " --negative-lengths zero"
    assert "--unknown-taxa drop" in run(line, status=1).err
    assert "'Z'" in run(f"{line} --unknown-taxa drop").err
    assert [hit["distance"] for hit in ask("--id s1")[0]["hits"]] == pytest.approx([0, 6.25])
