"""`search` beside bm25s, tantivy and a sentence model: python -m benchmarks.questions [quality speed million]

Default settings, and one thread unless a row says otherwise.
"""

import gzip
import json
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tswindex as tw

from . import corpora, harness, large_sets
from .question_peers import Bm25s, SentenceModel, Tantivy

K = 10
MILLION = 1_000_000

sentence_model = cache(SentenceModel)


class Judged(NamedTuple):
    texts: list
    questions: list
    relevant: list
    """For each question, the positions of the texts that answer it."""


def judged(name):
    def records(file):
        with gzip.open(
            harness.data_file(f"questions/{name}/{file}.jsonl.gz"), "rt", encoding="utf-8"
        ) as lines:
            return {record["_id"]: record["text"] for record in map(json.loads, lines)}

    texts, questions, relevant = records("corpus"), records("queries"), defaultdict(set)
    positions = {name: position for position, name in enumerate(texts)}
    for line in harness.data_file(f"questions/{name}/qrels.tsv").read_text().splitlines()[1:]:
        question, text, _ = line.split()
        relevant[question].add(positions[text])
    return Judged(list(texts.values()), list(questions.values()), [relevant[name] for name in questions])


def banking():
    """The test questions against the training ones, of which those with the same label are relevant."""
    records, relevant = harness.records("banking77"), defaultdict(set)
    stored, asked = (
        [record for record in records if record["id"].startswith(part)] for part in ("train", "test")
    )
    for position, record in enumerate(stored):
        relevant[record["label"]].add(position)
    texts, questions = ([record["text"] for record in part] for part in (stored, asked))
    return Judged(texts, questions, [relevant[record["label"]] for record in asked])


def ndcg(found, relevant):
    discounts = 1 / np.log2(np.arange(2, K + 2))
    gain = sum(discount for discount, hit in zip(discounts, found, strict=False) if hit in relevant)
    return gain / discounts[: len(relevant)].sum()


def precision(found, relevant):
    return len(relevant.intersection(found)) / K


def built(texts, language="english", threads=1):
    """An index that has answered a question, so that nothing is left to build."""
    index = tw.Index(tw.Documents(language=language))
    index.insert(texts, on_empty="skip", threads=threads)
    index.search_many(["ready"], threads=threads)
    return index


MAKERS = {"tswindex": built, "bm25s": Bm25s, "tantivy": Tantivy}


def rankings(texts, questions, language):
    """The first hits of each method for each question."""
    index = built(texts, "english" if language == "chinese" else language)
    assert len(index) == len(texts)  # so ids are positions
    found = {"`search`": [hits.ids for hits in index.search_many(questions)]}
    if language == "german":
        found["`search`, no language given"] = [hits.ids for hits in built(texts).search_many(questions)]
    found["`query`"] = [index.query(q).ids if index.space.tokens(q) else [] for q in questions]
    found["bm25s, stems"] = Bm25s(texts, language).search_many(questions).tolist()
    found["bm25s, no stems"] = Bm25s(texts, language, stems=False).search_many(questions).tolist()
    if language == "english":
        found["tantivy"] = list(map(Tantivy(texts).search, questions))
        cosines = sentence_model().vectors(questions) @ sentence_model().vectors(texts).T
        found["Sentence model"] = np.argsort(-cosines)[:, :K].tolist()
        found["`search` + sentence model"] = list(map(fused, index.search_many(questions, 100), cosines))
    return found


def fused(hits, cosines):
    """The first hits by their cosine plus 1 − distance, each over the greatest of its kind."""
    scores = 1 - hits.distances
    scores = scores / scores.max(initial=0) + cosines[hits.ids] / cosines[hits.ids].max(initial=1e-9)
    return [hits.ids[place] for place in np.argsort(-scores)[:K]]


def quality():
    sets = {
        "Cranfield": (judged("cranfield"), "english", ndcg),
        "CISI": (judged("cisi"), "english", ndcg),
        "XQuAD English": (judged("xquad-en"), "english", ndcg),
        "German": (judged("xquad-de"), "german", ndcg),
        "Chinese": (judged("xquad-zh"), "chinese", ndcg),
        "Banking77": (banking(), "english", precision),
    }
    columns = {
        title: {
            method: f"{np.mean(list(map(measure, found, relevant))):.3f}"
            for method, found in rankings(texts, questions, language).items()
        }
        for title, ((texts, questions, relevant), language, measure) in sets.items()
    }
    harness.print_table("nDCG@10; Banking77: share with the label", columns)


def rare_words(index, texts, count=1000):
    """The share of words that only one text has, and that find it first: of all, and of the longest texts."""
    words = [set(index.space.tokens(text)) for text in texts]
    having = Counter(word for own in words for word in own)
    pairs = [(word, name) for name, own in enumerate(words) for word in sorted(own) if having[word] == 1]
    longest = set(np.argsort([len(text) for text in texts])[-len(texts) // 100 :].tolist())
    shares = []
    for chosen in pairs, [pair for pair in pairs if pair[1] in longest]:
        asked = harness.held_out(chosen, count)[1]
        shares.append(np.mean([index.search(word, 1).ids == [name] for word, name in asked]))
    return shares


def question_times(methods):
    """The mean over XQuAD's English questions, when new and again. Methods take turns by the hundred."""
    questions, cells = judged("xquad-en").questions, {}
    for ask in methods.values():
        for question in judged("cranfield").questions:
            ask(question)
    for title in "A new question", "Asked again":
        totals = Counter()
        for start in range(0, len(questions), 100):
            for name, ask in methods.items():
                totals[name] += harness.seconds(list, map(ask, questions[start : start + 100]))
        cells |= {f"{title}: {name}": harness.duration(totals[name] / len(questions)) for name in methods}
    return cells


def timed(build, *args):
    made = []
    seconds = harness.seconds(lambda: made.append(build(*args)))
    return made[0], harness.duration(seconds)


def time_cells(made):
    cells = question_times({method: index.search for method, (index, _) in made.items()})
    return cells | {f"Building: {method}": seconds for method, (_, seconds) in made.items()}


def speed():
    columns = {}
    for name in "20news", "wordnet":
        texts = [text for text, _ in corpora.labelled_texts(name)]
        for build in MAKERS.values():  # compiles them
            build(texts[:3000]).search("ready")
        made = {method: timed(build, texts) for method, build in MAKERS.items()}
        cells = time_cells(made)
        cells["Building: tswindex, two threads"] = timed(built, texts, "english", 2)[1]
        encoding = harness.mean_seconds(sentence_model().vector, harness.held_out(texts, 200)[1])
        cells["Building: sentence model, from 200 texts"] = harness.duration(encoding * len(texts))
        index = made["tswindex"][0]
        with tempfile.TemporaryDirectory() as folder:
            index.save(folder)
            cells["Saved size"] = (
                f"{sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6:.0f} MB"
            )
        if name == "20news":
            every, longest = rare_words(index, texts)
            cells["A word of one text finds it first; of the longest 1%"] = f"{every:.1%}; {longest:.1%}"
        columns[corpora.TITLES[name]] = cells
    harness.print_table("Raw text to 10 hits", columns)


def million():
    texts = list(large_sets.documents("wordnet", MILLION))
    made = {method: timed(build, texts) for method, build in MAKERS.items()}
    harness.print_table("Raw text to 10 hits", {"A million glosses, recombined": time_cells(made)})


if __name__ == "__main__":
    for part in sys.argv[1:] or ["quality", "speed", "million"]:
        {"quality": quality, "speed": speed, "million": million}[part]()
