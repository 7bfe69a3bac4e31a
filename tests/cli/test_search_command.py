"""`tswindex search`, and the passages that it shows."""

import json
import os
import sys

import pytest
from user_files import write

import tswindex as tw


@pytest.fixture
def search(run):
    return lambda line: [json.loads(own) for own in run(f"search idx --output jsonl {line}").out.splitlines()]


@pytest.fixture
def book(run, rng):
    """A fact on line 6,001 of 12,001, among shorter files that share its commoner words."""
    words = [f"w{number}" for number in range(300)] + ["key", "spare", "flowerpot", "under"]
    write("vectors.txt", "".join(f"{word} {' '.join(map(str, rng.normal(size=8)))}\n" for word in words))
    lines = [" ".join(rng.choice(words[:301], 12)) + "." for _ in range(12_000)]
    write(
        "shelf/book.txt", "\n".join([*lines[:6000], "The spare key is under the flowerpot.", *lines[6000:]])
    )
    for number in range(20):
        write(f"shelf/{number}.txt", "\n".join(lines[number * 30 :][:30]))
        write(f"shelf/short{number}.txt", f"flowerpot {words[number]}" if number < 2 else words[number])
    run("sync idx shelf --vectors vectors.txt")


def test_the_words_are_one_question_and_the_answer_is_the_librarys(notes, search):
    write("questions.txt", "rain storm\nbank\n")
    answers = search("dog cat --queries questions.txt -k 2")
    assert [answer["query"] for answer in answers] == ["dog cat", "rain storm", "bank"]
    for answer in answers:
        hits = tw.Index.load("idx").search(answer["query"], 2)
        assert [(hit["id"], hit["distance"]) for hit in answer["hits"]] == [
            *zip(hits.ids, hits.distances, strict=True)
        ]


def test_the_matches_add_up_to_what_was_answered(notes, search, run):
    hit = search("cat storm --explain")[0]["hits"][0]
    assert sum(match["added"] for match in hit["matches"]) == pytest.approx(1 - hit["distance"])
    assert "cat  ->  cat" in run("search idx cat --explain").out


def test_a_fact_in_the_middle_of_a_long_file_is_shown(book, search, run):
    assert tw.Index.load("idx").search("spare flowerpot", 1).ids != ["shelf/book.txt"]
    assert search("spare flowerpot -k 1")[0]["hits"][0]["id"] == "shelf/book.txt"
    hit = search("where is the spare key")[0]["hits"][0]
    passage = hit["passage"]
    assert (hit["id"], passage["line"], passage["state"]) == ("shelf/book.txt", 6001, "unchanged")
    assert [passage["text"][start:stop] for start, stop in passage["marks"]][:2] == ["spare", "key"]
    assert "line 6001: The spare key is under the flowerpot." in run("search idx spare key").out


def test_a_terminal_gets_marks_and_no_codes_from_the_file(run, monkeypatch):
    write("docs/a.html", "<h1>rain</h1>\n\n<p>\nthe <b>cat</b>, \x1b[2J")
    run("sync idx docs --vectors vectors.txt")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "line 4: the \x1b[1mcat\x1b[0m, \\x1b[2J" in run("search idx cat").out


def test_a_file_that_has_changed_or_gone_is_said_to(run, search, monkeypatch):
    write("docs/a.md", "cat")
    write("docs/b.md", "cat dog")
    run("sync idx docs --vectors vectors.txt")
    write("docs/a.md", "rain\ncat")
    os.remove("docs/b.md")
    monkeypatch.chdir("docs")
    changed, gone = run("search ../idx cat").out.split("docs/b.md")
    assert "has changed" in changed and "line 2: cat" in changed and "is gone" in gone


def test_query_points_to_search_only_on_a_terminal(book, run, monkeypatch):
    assert "tswindex search" not in run("query idx key").err
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "tswindex search idx 'spare key'" in run("query idx", "spare key").err
    assert "tswindex search" not in run("query idx", "key " * 50).err


def test_the_language(run):
    run("build idx notes.csv --vectors vectors.txt --language German")
    assert tw.Index.load("idx").space.language == "german"
    run("build idx notes.csv --vectors vectors.txt --language none --overwrite")
    assert tw.Index.load("idx").space.language is None


def test_vectors_in_another_encoding(run):
    write("latin.vec", "café 3 4\npain 0 1\n".encode("latin-1"))
    write("a.txt", "café pain".encode("latin-1"))
    assert "encoding" in run("build idx a.txt --vectors latin.vec", status=1).err
    run("build idx a.txt --vectors latin.vec --encoding latin-1")
    write("utf8.vec", "café 3 4\npain 0 1\n")
    write("b.txt", "café pain")
    run("build two b.txt --vectors latin.vec --encoding latin-1")
    run("build three a.txt --vectors utf8.vec --encoding latin-1")
    for path in "idx", "two", "three":
        assert tw.Index.load(path)[0] == {"café": 0.5, "pain": 0.5}


def test_build_says_when_much_of_the_text_has_no_vector(run):
    said = run("build idx - --vectors vectors.txt", stdin="cat zebra okapi").err
    assert "no vector" in said and "Warning" not in said
