"""The settings of diagrams, and the bottleneck distance, on the command line."""

import json

import pytest
from user_files import write

BUILD = "build idx a.pers b.pers c.pers --space diagrams --norm inf"


@pytest.fixture(autouse=True)
def diagrams(folder):
    write("a.pers", "0 0 inf\n0 0 4\n1 5 7\n")
    write("b.pers", "0 0 inf\n0 1 5\n1 2 2.25\n")
    write("c.pers", "0 0 inf\n0 3 inf\n")


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_bottleneck_distance(run):
    run(BUILD)
    hits = strict(run("query idx --file a.pers --order inf --explain --output jsonl").out)["hits"]
    assert [hit["distance"] for hit in hits] == [0, 1]
    assert hits[1]["moves"][0]["cost"] == 1
    assert "bottleneck" in run("query idx --file a.pers --order inf").out
    assert strict(run("compare idx --order inf --no-refit --output json").out)[0]["order"] == "Infinity"


def test_a_split_index_is_reported_with_its_remedy(run):
    said = " ".join(run(BUILD).err.split())
    assert "67% of the pairs are infinitely far apart" in said
    assert "--infinite" in said
    assert strict(run("info idx --output json").out)["groups_infinitely_far_apart"] == 2
    assert "infinitely" not in run(f"{BUILD} --overwrite --infinite 9").err


def test_weights_and_a_least_persistence(run, ask):
    run(f"{BUILD} --dimensions 0,1:5 --min-persistence 0.5")
    assert [hit["distance"] for hit in ask("--file a.pers --exact")[0]["hits"]] == [0, 1 + 5]


@pytest.mark.parametrize(
    ("value", "status", "message"),
    [("1:x", 2, "such as 0,1"), ("1:", 2, "such as 0,1"), ("1:0", 1, "above 0"), ("1,1:2", 1, "two weights")],
)
def test_bad_weights_are_named(run, value, status, message):
    assert message in run(f"{BUILD} --dimensions {value}", status=status).err


def test_named_dimensions_and_extended_persistence_in_json_lines(run, ask):
    for item in {1: [[0, 4]]}, [[], [[1, [4, 0]]], [], []]:
        write("items.jsonl", "".join(json.dumps({"points": points}) + "\n" for points in (item, [])))
        run("build idx items.jsonl --space diagrams --norm inf --overwrite")
        assert [hit["distance"] for hit in ask("--id 0 --order inf")[0]["hits"]][-1] == 2
