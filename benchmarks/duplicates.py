"""Near-duplicate pairs against MinHash LSH and our own queries, and filters on a million items.

    python -m benchmarks.duplicates [--size 1000000] [--parts newsgroups pairs filters]

Some texts are planted again, with a tenth of their words replaced by words drawn from the whole set. The
large index is built once, and kept in the cache.
"""

import argparse
import re
import time
from itertools import product

import numpy as np
from xxhash import xxh32_intdigest

import tswindex as tw

from . import corpora, harness, large_sets
from .processes import in_new_process, peak_bytes

RADIUS, PLANTED, CHANGED = 0.3, 1_000, 0.1
THRESHOLDS = 0.8, 0.7
"""Jaccard similarities for MinHash LSH. A planted copy has about 0.9 / 1.1."""
BUCKETS, QUERIES = 1_000, 100


def with_copies(texts):
    """The texts and then the copies, and the positions of each original and its copy."""
    rng = np.random.default_rng(0)
    pool = " ".join(texts[at] for at in rng.integers(len(texts), size=2_000)).split()
    originals, copies = rng.choice(len(texts), PLANTED, replace=False).tolist(), []
    for original in originals:
        words = texts[original].split()
        for at in rng.choice(len(words), round(CHANGED * len(words)), replace=False):
            words[at] = pool[rng.integers(len(pool))]
        copies.append(" ".join(words))
    return texts + copies, {(original, len(texts) + at) for at, original in enumerate(originals)}


def least(function, passes):
    """The least seconds of a call, and what it gives."""
    results = []
    return min(harness.seconds(lambda: results.append(function())) for _ in range(passes)), results[-1]


def minhash_pairs(texts, threshold):
    """LSH's candidates, unverified, for 128 permutations of the sets of words, with a quick hash."""
    try:
        from datasketch import MinHash, MinHashLSH
    except ImportError as error:
        raise harness.Unavailable("datasketch") from error
    sets = ({word.encode() for word in re.findall(r"\w+", text.lower())} for text in texts)
    tables, found = MinHashLSH(threshold), set()
    for position, sketch in enumerate(MinHash.generator(sets, hashfunc=xxh32_intdigest)):
        found.update((earlier, position) for earlier in tables.query(sketch))
        tables.insert(position, sketch, check_duplication=False)
    return found


def newsgroups(_):
    space = corpora.default_space()
    texts = [text for text, _ in corpora.labelled_texts("20news") if len(space.tokens(text)) >= 3]
    texts, planted = with_copies(texts)

    def indexed(threads=1):
        index = tw.Index(space)
        index.insert(texts, ids=range(len(texts)), on_empty="skip", threads=threads)
        return index

    def paired(index, threads=1):
        return {(a, b) for a, b, _ in index.pairs(RADIUS, threads=threads)}

    def queried():
        found = index.query_many(texts, None, radius=RADIUS, on_empty="skip", threads=1)
        return {(own, other) for own, hits in enumerate(found) for other in hits.ids if own < other}

    index = indexed()
    paired(index), index.query(texts[0]), minhash_pairs(texts[:9], THRESHOLDS[0])  # loads their code
    results = {"`pairs`": least(lambda: paired(index), 3), "`query_many(radius=)`": least(queried, 1)}
    results["From raw text: `insert` and `pairs`"] = least(lambda: paired(indexed()), 1)
    results["The same on two threads"] = least(lambda: paired(indexed(2), 2), 1)
    for threshold in THRESHOLDS:
        name = f"From raw text: datasketch, threshold {threshold}"
        results[name] = least(lambda threshold=threshold: minhash_pairs(texts, threshold), 1)
    assert results["`pairs`"][1] == results["`query_many(radius=)`"][1]
    columns = {
        "Time": {name: harness.duration(seconds) for name, (seconds, _) in results.items()},
        "Pairs": {name: f"{len(found):,}" for name, (_, found) in results.items()},
        f"Of {PLANTED:,} planted": {
            name: f"{len(found & planted):,}" for name, (_, found) in results.items()
        },
    }
    harness.print_table(f"Pairs within {RADIUS} among {len(texts):,} posts", columns)


def large_index(size):
    """Where it is saved. Each item is in a random one of the buckets."""
    path = harness.CACHE / f"duplicates-{size}"
    if not path.exists():
        texts, _ = with_copies(list(large_sets.documents("wordnet", size - PLANTED)))
        buckets = np.random.default_rng(0).integers(BUCKETS, size=size).tolist()
        index = tw.Index(corpora.default_space())
        index.insert(texts, range(size), ({"bucket": bucket} for bucket in buckets), on_empty="skip")
        index.save(path)
    return path


def time_pairs(path):
    start = time.perf_counter()
    count = len(tw.Index.load(path).pairs(RADIUS, threads=2))
    peak = peak_bytes()
    return {
        "Time": harness.duration(time.perf_counter() - start),
        "Memory": f"{peak / 1e9:.1f} GB",
        "Pairs": f"{count:,}",
    }


def pairs(size):
    cells = in_new_process(time_pairs, in_new_process(large_index, size))
    columns = {name: {"`load` and `pairs`": cell} for name, cell in cells.items()}
    harness.print_table(f"Pairs within {RADIUS} among {size:,} short documents, two threads", columns)


def filters(size):
    """With a new filter for each query, and with one for all."""
    index = tw.Index.load(in_new_process(large_index, size))
    queries = list(enumerate(large_sets.documents("wordnet", QUERIES, seed=1)))
    wheres = {
        "None": lambda n: None,
        "0.1% match": lambda n: {"bucket": n},
        "10% match": lambda n: {"bucket": {"$gte": n, "$lt": n + BUCKETS // 10}},
        "90% match": lambda n: {"bucket": {"$gte": n, "$lt": n + BUCKETS * 9 // 10}},
    }
    index.query(queries[0][1])
    first, columns = harness.seconds(index.query, queries[0][1], where={"bucket": 0}), {}
    for method, is_new in product([index.query, index.search], [True, False]):
        times = dict.fromkeys(wheres, np.inf)
        for name, where in [*wheres.items()] * 3:
            start = time.perf_counter()
            for number, text in queries:
                method(text, where=where(number * is_new))
            times[name] = min(times[name], (time.perf_counter() - start) / QUERIES)
        columns[f"`{method.__name__}`, {'new filters' if is_new else 'one filter'}"] = {
            name: f"{harness.duration(own)} ({own / times['None']:.2f}x)" for name, own in times.items()
        }
    harness.print_table(f"Filter, on {size:,} short documents", columns)
    print(f"\nThe first use of the field takes {harness.duration(first)}.")


def main():
    parts = {part.__name__: part for part in (newsgroups, pairs, filters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        try:
            parts[name](options.size)
        except harness.Unavailable as missing:
            print(f"skipped: {missing}")


if __name__ == "__main__":
    main()
