import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import ot
import pytest
from user_files import write

import tswindex as tw

COMMAND = [sys.executable, "-m", "tswindex"]


def ids(answer):
    return [hit["id"] for hit in answer["hits"]]


def distances(answer):
    return [hit["distance"] for hit in answer["hits"]]


def test_a_table_shows_ids_and_snippets(notes, run):
    lines = run("query idx -k 2", "kitten zebra").out.splitlines()
    assert lines[:2] == ["Query: kitten zebra", "Left out, having no vector: zebra"]
    assert lines[2].split() == ["#", "TSW", "id"]
    assert lines[3].endswith("a   The cat and the dog")
    assert len(lines) == 5


def test_answers_are_the_librarys(notes, ask):
    index = tw.Index.load("idx")
    exact = {"distance": "wasserstein"}
    for line, measure, options in [
        ("", "TSW", {}),
        ("--exact", "W1", exact),
        ("--order 2 -k 2", "W2", exact | {"order": 2, "k": 2}),
        ("--candidates 2", "W1", exact | {"candidates": 2, "k": 2}),
        ("--exact --radius 0.5", "W1", exact | {"radius": 0.5}),
    ]:
        (answer,), hits = ask(f"kitten {line}"), index.query("kitten", **options)
        assert (answer["measure"], ids(answer), distances(answer)) == (
            measure,
            hits.ids,
            list(hits.distances),
        )
    assert answer["hits"][0]["metadata"] == {"topic": "pets", "snippet": "The cat and the dog"}


def test_every_way_to_give_a_query(notes, ask):
    write("one.txt", "rain\nstorm\n")
    write("many.txt", "cat\n\nbank\n" * 100)
    write("only.txt", "b\r\n\r\nc\r\n")
    answers = ask("kitten --id c --file one.txt --queries many.txt -k 1")
    assert [ids(answer) for answer in answers] == [["a"], ["c"], ["b"], *[["a"], ["c"]] * 100]
    assert [answer["query"] for answer in answers[:4]] == ["kitten", "c", "one.txt", "cat"]
    assert ids(ask("cat --exact --only only.txt")[0]) == ["b", "c"]


def test_a_faulty_query_does_not_stop_the_others(notes, run):
    result = run("query idx --queries - --output jsonl", stdin="cat\nzebra\nrain\nthe\n", status=1)
    assert [json.loads(line)["query"] for line in result.out.splitlines()] == ["cat", "rain"]
    assert [line.split(": ")[1] for line in result.err.splitlines()] == [
        "standard input, line 2",
        "standard input, line 4",
    ]


def test_the_moves_add_up_to_the_distance(notes, ask, run):
    (hit,) = ask("kitten --order 2 --explain -k 1")[0]["hits"]
    assert [(move["source"], move["target"]) for move in hit["moves"]] == [
        ("kitten", "dog"),
        ("kitten", "cat"),
    ]
    assert sum(move["cost"] for move in hit["moves"]) == pytest.approx(hit["distance"] ** 2)
    assert "kitten  ->  dog" in run("query idx kitten --explain").out


def test_empty_documents_are_skipped_and_listed(run, ask):
    write("lines.txt.gz", "cat\nthe\n\nzebra\nrain\n")
    messages = run("build idx lines.txt.gz --vectors vectors.txt --idf").err.splitlines()
    assert [message.split(":")[0] for message in messages[1:]] == [
        "Skipped lines.txt.gz, line 2",
        "Skipped lines.txt.gz, line 4",
        "Read 2 documents.",
        "Built idx with 2 items.",
    ]
    assert ask("storm --exact")[0]["hits"][0]["metadata"]["source"] == "lines.txt.gz, line 5"


def test_a_terminal_is_not_flooded_with_skipped_lines(notes, run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    said = run("add idx -", stdin="the\n" * 25).err
    assert said.count("Skipped standard input") == 20
    assert "Skipped 5 more" in said


def test_settings_of_documents(run, ask):
    write("stop.txt", "cat\n\n")
    write("docs/one.md", "cat\ndog")
    run("build idx docs --vectors vectors.txt --stop-words stop.txt --no-normalize")
    (answer,) = ask("kitten --exact")
    assert (ids(answer), distances(answer)) == (["docs/one.md"], [pytest.approx(0.3)])


def test_an_index_may_lie_in_the_folder_that_it_indexes(run):
    write("docs/one.md", "cat")
    run("build docs/idx docs --vectors vectors.txt")
    run("add docs/idx docs --replace")
    write("docs/picture.png", "\0")
    assert "Skipped docs/picture.png" in run("add docs/idx docs --replace").err


def test_add_replace_remove_and_compact(notes, run, ask):
    run("add idx - --format jsonl", stdin='{"id": 7, "text": "kitten"}')
    write("more.csv", "id,text\n7,storm\nd,dog\n")
    assert "more.csv, line 2: " in run("add idx more.csv", status=1).err
    assert run("add idx more.csv --replace").err.endswith("\nAdded 1 item and replaced 1; idx has 5.\n")
    assert ids(ask("storm -k 1")[0]) == [7]
    run("remove idx 7 c --ids-from -", stdin="d\nc\n")
    run("compact idx")
    assert list(tw.Index.load("idx").ids) == ["a", "b"]
    assert not any(b"money" in file.read_bytes() for file in Path("idx").iterdir())
    run("compact idx --trees farthest-point --slices 3")
    assert tw.Index.load("idx").trees == tw.FarthestPointTrees(slices=3)
    run("compact idx --slices 2")
    assert tw.Index.load("idx").trees == tw.FarthestPointTrees(slices=2)


def test_a_number_never_doubles_an_id_that_is_text(run):
    run("build idx - --format table --vectors vectors.txt", stdin="id,text\n0,cat\n1,dog\n")
    assert "line 1: needs an id" in run("add idx -", stdin="rain\n", status=1).err
    assert tw.Index.load("idx").ids == ["0", "1"]


def test_files_in_a_folder_are_read_by_their_endings(run):
    os.mkdir("parts")
    write("parts/a.csv", "id,text\nx,cat\ny,dog\n")
    write("parts/b.jsonl", '{"id": "z", "text": "rain"}\n')
    write("parts/c.md", "storm\nbank\n")
    run("build idx parts --vectors vectors.txt")
    assert tw.Index.load("idx").ids == ["x", "y", "z", "parts/c.md"]
    run("build idx parts --vectors vectors.txt --format file --overwrite")
    assert len(tw.Index.load("idx")) == 3


@pytest.mark.parametrize("rows", ['1\t"cat\n2\train\n3\tstorm"\n', '1\t"cat" dog\n2\train\n3\tstorm\n'])
def test_quotation_marks_in_plain_tsv_swallow_no_rows(run, rows):
    write("plain.tsv", "id\ttext\n" + rows)
    assert "--no-quotes" in run("build idx plain.tsv --vectors vectors.txt", status=1).err
    run("build idx plain.tsv --vectors vectors.txt --no-quotes")
    assert tw.Index.load("idx").ids == ["1", "2", "3"]


def test_a_spreadsheets_unicode_text(run):
    Path("sheet.tsv").write_text('id\ttext\né\t"cat\ndog"\n', "utf-16")
    run("build idx sheet.tsv --vectors vectors.txt")
    assert tw.Index.load("idx")["é"] == {"cat": 0.5, "dog": 0.5}


def test_output_is_json_even_with_infinities(run, ask):
    run("build idx - --space diagrams --format jsonl", stdin='{"points": [[0, Infinity]], "size": NaN}')
    (hit,) = ask("--id 0 --explain")[0]["hits"]
    assert hit["moves"][0]["source"] == [0, "Infinity"]
    assert hit["metadata"]["size"] is None


def test_an_archive_of_one_weighted_cloud(run):
    np.savez("cloud.npz", points=np.eye(2), weights=[1, 3])
    run("build idx cloud.npz --space clouds")
    assert tw.Index.load("idx")["cloud.npz"].weights.tolist() == [0.25, 0.75]


def test_info(notes, run):
    facts = json.loads(run("info idx --output json").out)
    assert facts.pop("bytes_on_disk") == sum(file.stat().st_size for file in Path("idx").iterdir())
    assert facts == tw.Index.load("idx").info()
    assert "documents" in run("info idx").out


def test_build_replaces_only_an_index_and_only_when_told(notes, run):
    assert "--overwrite" in run("build idx missing.txt", status=1).err
    write("mine/letter.txt", "dear")
    for target in ("mine", "mine/letter.txt"):
        assert "not an index" in run(f"build {target} missing.txt --overwrite", status=1).err
    assert [(file.name, file.read_text()) for file in Path("mine").iterdir()] == [("letter.txt", "dear")]
    run("build idx - --vectors vectors.txt --overwrite", stdin="cat")
    assert len(tw.Index.load("idx")) == 1


def test_clouds(run, ask, rng):
    clouds = rng.random((20, 6, 2))
    np.save("clouds.npy", clouds)
    np.savetxt("query.xyz", query := rng.random((4, 2)))
    run("build idx clouds.npy --space clouds")
    expected = sorted(ot.emd2([], [], ot.dist(query, cloud, "euclidean")) for cloud in clouds)
    assert distances(ask("--file query.xyz --exact")[0]) == pytest.approx(expected[:10])
    assert "->" in run("query idx --id 3 --explain").out


def test_histograms(run, ask):
    write("support.txt", "0\n1\n5\n")
    write("bins.csv", "id;low;mid;high\nx;1;0;0\ny;0;0,5;0,5\n")
    run("build idx bins.csv --space histograms --support support.txt")
    (answer,) = ask("--exact [0,1,0]")
    assert (ids(answer), distances(answer)) == (["x", "y"], pytest.approx([1, 2]))


def test_diagrams(run, ask):
    write("diagrams/a.pers", "0 0 inf\n1 0 4\n1 5 7\n")
    write("diagrams/b.pers", "0 0 inf\n")
    run("build idx diagrams --space diagrams --norm inf --dimensions 1")
    (answer,) = ask("--exact --explain [[1,5]]")
    assert distances(answer) == pytest.approx([2, 2])
    assert "diagonal" in run("query idx --file diagrams/a.pers --explain").out


def test_a_query_that_is_infinitely_far_from_all(run):
    run("build idx - --space diagrams", stdin="0 1\n")
    result = run("query idx --file -", stdin="0 inf\n")
    assert "No hits" in result.out
    assert "infinitely far from standard input" in result.err


def test_phylogeny(run, ask):
    write("tree.nwk", "((A:1,B:2):3,C:4);\n")
    write("otu.tsv", "# Constructed from biom file\n#OTU ID\ts1\ts2\nA\t1\t0\nB\t1\t1\nC\t0\t3\n")
    run("build idx otu.tsv --space phylogeny --newick tree.nwk")
    (answer,) = ask("--id s1 --explain")
    assert (ids(answer), distances(answer)) == (["s1", "s2"], pytest.approx([0, 6.25]))


def test_compare_reports_both_orders(run, rng):
    np.save("clouds.npy", rng.random((40, 5, 2)))
    run("build idx clouds.npy --space clouds")
    text = run("compare idx --sample 4 -k 3 --plot ranks.png").out
    assert text.index("order 1") < text.index('"W₂"') < text.index("order 2")
    assert Path("ranks.png").read_bytes().startswith(b"\x89PNG")
    assert "ranks.png" in run("compare idx --plot ranks.png", status=1).err
    np.save("queries.npy", rng.random((3, 5, 2)))
    reports = json.loads(run("compare idx --queries queries.npy --no-refit --output json").out)
    assert [(report["order"], len(report["ranks"])) for report in reports] == [(1, 3), (2, 3)]


def test_text_stays_text(run, ask):
    text = "=cat \x1b[2J\u202e[bold]"
    write("odd.jsonl", json.dumps({"id": "@x\x07", "text": text}))
    run("build idx odd.jsonl --vectors vectors.txt")
    assert r"@x\x07  =cat \x1b[2J\u202e[bold]" in run("query idx cat").out
    (row,) = csv.DictReader(io.StringIO(run("query idx +cat --output csv").out))
    assert (row["query"], row["id"], row["snippet"]) == ("'+cat", r"'@x\x07", r"'=cat \x1b[2J\u202e[bold]")
    assert ask("cat")[0]["hits"][0]["metadata"]["snippet"] == text


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        ("build new missing.txt --vectors vectors.txt", "", "missing.txt: No such file"),
        ("build new - --vectors vectors.txt", "", "no items in standard input"),
        ("build new - --space clouds --format jsonl", "[[0]]\n\n[[NaN]]", "standard input, line 3: "),
        ("build new - --norm 1", "", "--norm needs --space diagrams"),
        ("build new - --space histograms", "", "needs --support"),
        ("build new - --space phylogeny", "", "needs --newick"),
        ("build new x --space phylogeny --newick -", "(A,B:1)", "standard input: "),
        ("build new x --space histograms --support -", "0\nnan", "standard input: "),
        ("build new x --space phylogeny --newick notes.csv", "", "notes.csv: not a Newick tree"),
        ("build new - --idf", "", "reads the input twice"),
        ("build new - --space clouds --slices 3", "", "--slices needs --trees"),
        ("add idx - notes.csv", "cat", "notes.csv, line 2: has an id, unlike standard input, line 1"),
        ("add new notes.csv", "", "new does not exist"),
        ("remove idx a zz", "", "idx: no item has the id 'zz'"),
        ("remove idx", "", "name the ids"),
        ("query idx", "", "give a text"),
        ("query idx --file notes.csv --format table", "", "several items"),
        ("query idx cat --only -", "a\nzz", "standard input, line 2: no item has the id 'zz'"),
        ("query idx cat --order 0.5", "", "order is 0.5"),
        ("query idx cat --explain --output csv", "", "--explain needs"),
        ("compare idx --queries -", "cat\nzebra", "standard input, line 2: "),
        ("info notes.csv", "", "not an index"),
        ("add idx - --columns a", "cat", "--columns does not apply to documents in the format lines"),
        ("add idx notes.csv --weight-column topic", "", "--weight-column does not apply"),
        ("add idx notes.csv --glob *.md", "", "--glob chooses among the files of a folder"),
        ("query idx cat --delimiter ;", "", "--delimiter does not apply"),
        ("search idx", "", "give a question"),
        ("sync idx notes.csv", "", "notes.csv is not a folder"),
        ("sync idx nowhere", "", "nowhere"),
        ("sync new nowhere --vectors vectors.txt", "", "nowhere"),
        ("sync idx . --language german", "", "idx was not made with --language german"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(notes, run, line, stdin, message):
    (said,) = run(line, stdin=stdin, status=1).err.splitlines()
    assert message in said
    assert not Path("new").exists()
    assert len(tw.Index.load("idx")) == 3


@pytest.mark.parametrize(
    "line",
    [
        "query idx cat -k 0",
        "build idx",
        "serve",
        "add idx x --encoding hex",
        "add idx x --id-column a --id-column b",
        "add idx x --header --no-header",
        "add idx x --delimiter ;;",
    ],
)
def test_wrong_arguments_are_one_line(run, line):
    assert len(run(line, status=2).err.splitlines()) == 1


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tswindex", "build", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "argparse" in imported
    assert not {"numpy", "numba", "scipy"} & set(imported)


def test_concurrent_adds_lose_nothing(notes):
    adds = [subprocess.Popen([*COMMAND, "add", "idx", "-"], stdin=subprocess.PIPE) for _ in range(3)]
    for add in adds:
        add.stdin.write(b"kitten\n")
        add.stdin.close()
    assert [add.wait() for add in adds] == [0, 0, 0]
    assert len(tw.Index.load("idx")) == 6


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("status", [130, 141])
def test_ctrl_c_and_a_closed_pipe_end_quietly(notes, ask, status):
    ask("cat")  # compiles
    write("many.txt", "cat\n" * 20_000)
    command = [*COMMAND, "query", "idx", "--queries", "many.txt"]
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as query:
        signal.signal(signal.SIGINT, inherited)
        query.stdout.readline()
        if status == 130:
            query.send_signal(signal.SIGINT)
            query.stdout.read()
        query.stdout.close()
        assert (query.wait(), query.stderr.read()) == (status, b"")


def test_the_demo_answers_and_writes_nothing(run, model):
    before = os.listdir()
    assert "multiprocessing.cpu_count" in run("demo -k 1").out
    assert "shutil.rmtree" in run("demo", "delete a folder and everything in it").out
    assert os.listdir() == before


def test_the_command_says_when_fixed_trees_no_longer_suit(run, rng):
    tw.Index(tw.Diagrams()).fit(rng.random((100, 8, 2))).save("idx")
    for name, scale, advised in ("usual.npy", 1, False), ("small.npy", 0.01, True):
        np.save(name, rng.random((100, 8, 2)) * scale)
        for line in f"add idx {name}", "info idx", "query idx --id 0":
            assert ("tswindex compact idx --refit" in run(line).err) == advised
    run("compact idx --refit")
    assert run("info idx").err == ""
