"""Searching documents by TSW: recall and speed beside the peers, building, and inserting.

python -m benchmarks.documents [corpus ...]
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import tswindex as tw

from . import corpora, harness
from .corpora import K, recall
from .harness import duration, mean_seconds, seconds, times
from .peers import TreeEstimators, WordOverlap

TARGETS = {
    "Documents, mean words": "",
    "Trees": "",
    "Recall: word overlap": "",
    "Recall: Quadtree": "",
    "Recall: Flowtree": "",
    "Recall: TSW": "Flowtree's, and Quadtree's + 0.03",
    "Recall in TSW's first 30, 100": "",
    "Query: TSW": "",
    "Query: Quadtree": "15x",
    "Query: Flowtree": "300x",
    "Query: scikit-learn, same embedding": "30x",
    "`query_many`, two cores against one": "1.7x",
}


def search(corpus):
    """One column of the first table."""
    index, truth, queries = tw.Index(corpus.space), corpus.truth(), corpus.queries
    index.insert(corpus.stored)
    numbers, overlap = range(len(queries)), WordOverlap(corpus.bags)
    found = {k: [index.query(query, k).ids for query in queries] for k in (K, 30, 100)}
    ours = mean_seconds(index.query, queries, passes=5)
    column = {
        "Documents, mean words": f"{len(index):,}, {len(corpus.bags.stored.points) / len(index):.0f}",
        "Trees": index.trees.slices,
        "Recall: word overlap": f"{recall([overlap.nearest(q, K) for q in numbers], truth):.3f}",
        "Recall: TSW": f"{recall(found[K], truth):.3f}",
        "Recall in TSW's first 30, 100": f"{recall(found[30], truth):.3f}, {recall(found[100], truth):.3f}",
        "Query: TSW": duration(ours),
        "`query_many`, two cores against one": times(speed_up(index, queries * (1 + int(0.005 / ours)))),
    }
    theirs = {"scikit-learn, same embedding": brute_force(index, corpus)}
    try:
        peer = TreeEstimators(corpus.bags)
        for name, method, passes in ("Quadtree", peer.quadtree, 3), ("Flowtree", peer.flowtree, 1):
            theirs[name], ranked = ranking(method, numbers, passes)
            column[f"Recall: {name}"] = f"{recall(ranked, truth):.3f}"
    except harness.Unavailable as missing:
        print(f"Skipped: {missing}")
    return column | {f"Query: {name}": f"{duration(t)} ({times(t / ours)})" for name, t in theirs.items()}


def ranking(method, numbers, passes):
    """A peer's time for one query, and its answers."""
    ranked = {}
    return mean_seconds(lambda q: ranked.update({q: method(q, K)}), numbers, passes), list(ranked.values())


def brute_force(index, corpus):
    from sklearn.neighbors import NearestNeighbors

    peer = NearestNeighbors(n_neighbors=K, algorithm="brute", metric="manhattan", n_jobs=1)
    peer.fit(index.embed(corpus.stored))
    return mean_seconds(peer.kneighbors, [index.embed([query]) for query in corpus.queries[:20]])


def speed_up(index, queries):
    one, two = np.min([[seconds(index.query_many, queries, threads=n) for n in (1, 2)] for _ in range(3)], 0)
    return one / two


def building():
    """20 Newsgroups from raw text. The word vectors are the default table and those of the words met."""
    texts, space = [text for text, _ in corpora.labelled_texts("20news")], corpora.default_space()
    tw.Index(space).insert(texts[:100])
    taken = seconds(tw.Index(space).insert, texts)
    tracemalloc.start()
    index = tw.Index(space)
    index.insert(texts)
    index.query(texts[0])
    memory = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    vectors = index._state.domain.table()
    with tempfile.TemporaryDirectory() as folder:
        index.save(Path(folder) / "index")
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    size -= space.save()[1]["source"][0].nbytes
    memory -= (vectors if vectors.base is None else vectors.base).nbytes  # with any room reserved for more
    return {
        "Building 20 Newsgroups from raw text": (duration(taken), "10 s"),
        "Memory a document, beside the word vectors": (f"{memory / len(texts) / 1e3:.1f} KB", "6 KB"),
        "File a document, beside the word vectors": (f"{size / len(texts) / 1e3:.1f} KB", "6 KB"),
    }


def inserting():
    texts = [text for text, _ in corpora.labelled_texts("wordnet")]
    stored, later = harness.held_out(texts, len(texts) - 100_000)
    index = tw.Index(corpora.default_space())
    index.insert(stored, on_empty="skip")
    taken = mean_seconds(lambda text: index.insert([text], on_empty="skip"), later[:10_000])
    return {"Inserting one gloss into 100,000, mean of 10,000": (duration(taken), "1 ms")}


def main(names=corpora.SEARCHED):
    columns, rows = {"Target": TARGETS}, {}
    for name in names:
        try:
            columns[corpora.TITLES[name]] = search(corpora.Corpus(name))
        except harness.Unavailable as missing:
            print(f"Skipped {corpora.TITLES[name]}: {missing}")
    harness.print_table("TSW search, k = 10, one thread", columns)
    for part in building, inserting:
        try:
            rows |= part()
        except harness.Unavailable as missing:
            print(f"Skipped {part.__name__}: {missing}")
    cells = {
        name: {row: pair[i] for row, pair in rows.items()} for name, i in (("Target", 1), ("Measured", 0))
    }
    harness.print_table("Building", cells)


if __name__ == "__main__":
    main(sys.argv[1:] or corpora.SEARCHED)
