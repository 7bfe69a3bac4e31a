"""Every feature in every space, beside a peer or a floor: `python -m benchmarks.features [PART ...]`."""

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import tswindex as tw

from . import feature_sets, harness
from .floors import bandwidth, floor, least, once, peak

K, INSERTS = 10, 2000
EXACT = {"distance": "wasserstein"}

LEGEND = """Processor time on one thread, k = 10. In brackets, that time over a reference; lower is better.

- **s**, a scan of ready rows: FAISS `IndexFlat` ℓ1, or scipy on the query's columns where rows are sparse.
- **p**, POT (GUDHI for diagrams) on every pair concerned, scaled from a sample.
- **f**, the floor: the bytes concerned over {:.0f} GB/s, or the operations over {:.0f} G byte multiply-adds a
  second, both measured here. A change moves its share of the saved index; a matrix compares each value of a
  row with every other row; a command starts Python and imports numba.
- **u**, the usual case: the same call on ordinary items; for scikit-learn, that work through `Index`."""


def built(space, items):
    index = tw.Index(space)
    index.insert(items, threads=1)
    return index


def scanner(index, case):
    """The seconds for another library to find the nearest of ready rows."""
    rows = index.embed(case.items + case.queries)
    stored, queries = rows[: len(case.items)], rows[len(case.items) :]
    if rows.shape[1] <= 4096 and rows.nnz > np.prod(rows.shape) / 8:
        import faiss

        faiss.omp_set_num_threads(1)
        flat = faiss.IndexFlat(rows.shape[1], faiss.METRIC_L1)
        flat.add(stored.toarray().astype(np.float32))
        ready = queries.toarray().astype(np.float32)[:, None]
        return lambda k: least(lambda row: flat.search(row, k), ready)
    columns, norms = stored.tocsc(), abs(stored).sum(axis=1)

    def nearest(row, k):
        shared = columns[:, row.indices]
        own = row.data.repeat(np.diff(shared.indptr))
        shared.data = abs(shared.data - own) - abs(shared.data) - abs(own)
        return (norms + shared.sum(axis=1)).argpartition(k)[:k]

    ready = [queries[[row]] for row in range(queries.shape[0])]
    return lambda k: least(partial(nearest, k=k), ready)


def pairs(case):
    return list(zip(case.queries, case.items[:: len(case.items) // len(case.queries)], strict=False))


def pair_seconds(case, order):
    return least(lambda pair: case.peer(*pair, order), pairs(case))


def changes(case, index, folder):
    """Each feature's name, its seconds, and the kind and the seconds of its reference."""
    index.save(folder / "index")
    size, count = sum(file.stat().st_size for file in (folder / "index").iterdir()), len(index)
    share = floor(size / count)
    yield "Build", once(built, case.space, case.items), "f", floor(size)
    batch = case.items[:: count // 500][:500]
    yield "Insert 500", least(lambda _: index.copy().insert(batch, threads=1)), "f", 500 * share
    growing = index.copy()
    yield "Insert one", least(lambda item: growing.insert([item]), batch[:64]), "f", share
    yield "Delete one", least(lambda id: index.copy().delete([id]), range(20)), "f", floor(count)
    yield "Save", min(once(index.save, folder / name) for name in "ab"), "f", floor(size)
    loading = least(lambda query: tw.Index.load(folder / "index").query(query), case.queries)
    yield "Load, and a query", loading, "f", floor(size)


def searches(case, index):
    def timed(**options):
        return least(partial(index.query, **options), queries)

    def within(**options):
        radii = [(q, index.query(q, **options).distances[-1]) for q in queries[:5]]
        return least(lambda pair: index.query_radius(*pair, **options), radii)

    queries, count, scan = case.queries, len(index), scanner(index, case)
    usual, pair, tenth = scan(K), pair_seconds(case, 1), index.ids[::10]
    index.query(case.items[0])
    yield "TSW, first pass", once(list, map(index.query, queries)) / len(queries), "s", usual
    yield "TSW", timed(), "s", usual
    yield "TSW, k = 1", timed(k=1), "s", usual
    yield "TSW, k = 1,000", timed(k=1000), "s", scan(1000)
    batch = least(partial(index.query_many, threads=1), [queries])
    yield "TSW, each of a batch", batch / len(queries), "s", usual
    yield "TSW, only a tenth", timed(only=tenth), "s", usual
    yield "TSW, radius", within(), "s", usual
    yield "100 candidates", timed(candidates=100, **EXACT), "p", 100 * pair
    yield "Exact", timed(**EXACT), "p", count * pair
    yield "Exact, order 2", timed(order=2, **EXACT), "p", count * pair_seconds(case, 2)
    yield "Exact, k = 1", timed(k=1, **EXACT), "p", count * pair
    yield "Exact, k = 1,000", timed(k=1000, **EXACT), "p", count * pair
    yield "Exact, only a tenth", timed(only=tenth, **EXACT), "p", len(tenth) * pair
    yield "Exact, radius", within(**EXACT), "p", count * pair
    yield "Explain", least(lambda both: case.space.explain(*both), pairs(case)), "p", pair
    compare = least(partial(index.compare, slices=[]), [queries[:2]])
    yield "Compare, 2 queries", compare, "p", 2 * count * pair


def matrices(case, index):
    many, pairwise = case.items[:: len(index) // 1000][:1000], partial(index.pairwise, threads=1)
    yield "TSW matrix, 1,000²", least(pairwise, [many]), "f", floor(8e6, 500 * index.embed(many).nnz)
    exact = least(partial(pairwise, **EXACT), [case.queries])
    yield "Exact matrix, 20²", exact, "p", 190 * pair_seconds(case, 1)


def awkward(case, index):
    def both(label, searched, queries):
        for name, options in {"TSW": {}, "Exact": EXACT}.items():
            yield f"{name}, {label}", least(partial(searched.query, **options), queries), "u", usual[name]

    queries = case.queries
    usual = {"TSW": least(index.query, queries), "Exact": least(partial(index.query, **EXACT), queries)}
    for label, query in case.awkward.items():
        for row in both(f"{label} query", index, [query]):
            if row[0] == "Exact, huge query":  # it has more to do than usual, and so has the peer
                pair = least(partial(case.peer, query, order=1), [item for _, item in pairs(case)])
                row = *row[:2], "p", len(index) * pair
            yield row
    halved = index.copy()
    halved.delete(index.ids[::2])
    yield from both("half deleted", halved, queries)
    grown = built(case.space, case.items[:-INSERTS] or case.items[:1])
    for item in case.items[len(grown) :]:
        grown.insert([item])
    yield from both("after single inserts", grown, queries)
    yield from both("all duplicates", built(case.space, [queries[0]] * len(index)), queries)


def estimators(case):
    from tswindex.sklearn import KernelTransformer, NeighborsTransformer

    items = case.items[:: len(case.items) // 200][:200]
    graph = least(lambda _: built(case.space, items).query_many(items, K + 1, threads=1))
    yield (
        "scikit-learn graph, 200",
        least(NeighborsTransformer(case.space, n_neighbors=K).fit_transform, [items]),
        "u",
        graph,
    )
    matrix = least(lambda _: built(case.space, items).pairwise(threads=1))
    yield "scikit-learn kernel, 200", least(KernelTransformer(case.space).fit_transform, [items]), "u", matrix


def commands(case, folder):
    """Whole processes, beside one that only imports numba."""

    def run(*words):
        command = [sys.executable, *map(str, words)]
        return min(once(subprocess.run, command, check=True, capture_output=True) for _ in range(2))

    field = {"documents": "tokens", "diagrams": "points"}.get(case.space.name)
    if field is None:
        return
    index, every, one = folder / "by-command", folder / "every.jsonl", folder / "one.jsonl"
    lines = [json.dumps({field: np.asarray(item).tolist()}) for item in case.items]
    every.write_text("\n".join(lines))
    one.write_text(lines[0])
    start = run("-c", "import numba")
    for label, words in {
        "build": ["build", index, every, "--space", case.space.name, "--overwrite"],
        "add one": ["add", index, one],
        "TSW": ["query", index, "--queries", one],
        "exact": ["query", index, "--queries", one, "--exact"],
    }.items():
        yield f"Command, {label}", run("-m", "tswindex", *words), "f", start


def measure(case):
    index = built(case.space, case.items)
    with tempfile.TemporaryDirectory() as folder:
        yield from changes(case, index, Path(folder))
        yield from searches(case, index)
        yield from matrices(case, index)
        yield from awkward(case, index)
        yield from estimators(case)
        yield from commands(case, Path(folder))


def tsw_floor(index, case):
    """Reading a norm for each item, and the query's columns: 4 bytes a value, or 1 an item if less."""
    rows, count = index.embed(case.items + case.queries), len(index)
    sizes = np.minimum(4 * np.bincount(rows[:count].indices, minlength=rows.shape[1]), count)
    return floor(4 * count + sizes[rows[count:].indices].sum() / len(case.queries))


def exact_floor(index, case):
    """Reading 6 bytes for each stored point, and solving the hits alone."""
    state, solves = index._state, []
    stored, batch = state.measures(), case.space.read(case.queries, state.domain)
    metric = case.space.metric(batch.domain)
    for query, hits in enumerate(index.query_many(case.queries, **EXACT)):
        solves += [(batch.measures.span(query, query + 1), stored.span(id, id + 1)) for id in hits.ids]
    solving = least(lambda pairs: [metric.distance(*pair, 1.0) for pair in pairs], [solves], 0.5)
    return floor(6 * len(stored.weights)) + solving / len(case.queries)


def headlines():
    rows = {}
    for title, load, wanted in [
        ("20 Newsgroups", partial(feature_sets.documents, "20news"), ["TSW", "Exact"]),
        ("MPEG-7 diagrams", feature_sets.diagrams, ["Exact"]),
    ]:
        case = load()
        index = built(case.space, case.items)
        for name in wanted:
            options, bound = (EXACT, exact_floor) if name == "Exact" else ({}, tsw_floor)
            ours = least(lambda qs, i=index, o=options: [i.query(q, **o) for q in qs], [case.queries], 1)
            rows[f"{name}, {title}"] = ours / len(case.queries), bound(index, case), bound.__doc__
    harness.print_table(
        "Headline",
        {
            "Time": {row: harness.duration(ours) for row, (ours, _, _) in rows.items()},
            "Floor": {row: harness.duration(bound) for row, (_, bound, _) in rows.items()},
            "Ratio": {row: harness.times(ours / bound) for row, (ours, bound, _) in rows.items()},
            "The floor is": {row: text for row, (_, _, text) in rows.items()},
        },
    )


def ratio(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}" if value >= 0.1 else f"1/{1 / value:,.0f}"


def report(results):
    """`results` has (space, feature, seconds, kind of reference, ratio to it)."""
    columns = {}
    for name, label, ours, kind, value in results:
        columns.setdefault(name, {})[label] = f"{harness.duration(ours)} ({ratio(value)} {kind})"
    harness.print_table("Feature", columns)
    worst = {}
    for title, kinds in {
        "Against a peer": "sp",
        "Against the usual case": "u",
        "Against the floor": "f",
    }.items():
        rising = sorted((row for row in results if row[3] in kinds), key=lambda row: row[4])
        ranked = sorted({row[1]: row for row in rising}.values(), key=lambda row: -row[4])
        worst[title] = {
            place: f"{label}; {name}: {harness.times(value)}"
            for place, (name, label, _, _, value) in enumerate(ranked[:5], 1)
        }
    harness.print_table("Worst features, each in its worst space", worst)


def main(parts=()):
    warnings.filterwarnings("ignore", "Cardinality of essential parts differs")
    known = [*feature_sets.CASES, "headlines"]
    if unknown := set(parts) - set(known):
        sys.exit(f"there is no part {min(unknown)!r}; choose among {', '.join(known)}")
    print(LEGEND.format(bandwidth() / 1e9, peak() / 1e9))
    results, sizes = [], []
    for name, load in feature_sets.CASES.items():
        try:
            if name in (parts or known):
                case = load()
                results += [(name, label, t, kind, t / base) for label, t, kind, base in measure(case)]
                sizes.append(f"{name} {len(case.items):,}")
        except (harness.Unavailable, ModuleNotFoundError) as missing:
            print(f"\nSkipped {name}: {missing}")
    if results:
        print(f"\nItems: {', '.join(sizes)}.")
        print("A huge query has 3,000 words or diagram points, 1,000 cloud points, or every bin or taxon.")
        print(f"The index after single inserts got its last {INSERTS:,} items, or all, one at a time.")
        report(results)
    try:
        if "headlines" in (parts or known):
            headlines()
    except harness.Unavailable as missing:
        print(f"\nSkipped the headlines: {missing}")


if __name__ == "__main__":
    main(sys.argv[1:])
