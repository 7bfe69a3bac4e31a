"""Matrices, kernels and neighbour graphs beside their peers, and models of 50,000 diagrams."""

import argparse
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import tswindex as tw
from tswindex.base.threads import thread_count
from tswindex.sklearn import NeighborsTransformer, NystroemTransformer

from . import corpora, diagram_sets, harness
from .harness import duration, seconds, times
from .paper import peers, protocol, sets
from .paper.protocol import timed

GRAPH_SIZE, K = 10_000, 10


def matrix():
    """scikit-learn's time is scaled from 300 of the rows, on the same number of threads."""
    data, table = sets.load("classic"), {}
    for title, trees in ("Default trees", None), ("The paper's trees", data.paper_trees):
        index = tw.Index(data.space, trees=trees)
        build = seconds(index.insert, data.items)
        index.pairwise(data.items[:50])
        ours, rows = min(seconds(index.pairwise) for _ in range(3)), index.embed(data.items)
        sample = np.random.default_rng(0).choice(len(index), 300, replace=False)
        with threadpool_limits(thread_count(None), "openmp"):
            expected, theirs = timed(manhattan_distances, rows[sample], rows)
        np.testing.assert_allclose(
            index.pairwise([data.items[i] for i in sample], data.items), expected, atol=1e-9
        )
        theirs *= len(index) / len(sample)
        table[title] = {
            "Build the index": duration(build),
            "`pairwise`, embedding included": duration(ours),
            "scikit-learn's Manhattan distances (scaled from 300 rows)": duration(theirs),
            "Speed-up (target 10x)": times(theirs / ours),
        }
    harness.print_table("Classic, 7,095 × 7,095", table)


def kernel():
    """GUDHI's matrices are cached for the accuracies. It is too slow for one on all of Orbit."""
    shapes, orbit, table = sets.load("mpeg7"), sets.load("orbit"), {}
    diagrams, labels = diagram_sets.load("mpeg7")
    for title, data, repeats in (
        ("MPEG-7, 200", shapes, 10),
        ("MPEG-7, 1,400", replace(shapes, items=diagrams, labels=labels), 4),
        ("Orbit, 500", orbit.sample(500), 10),
        ("Orbit, 5,000", orbit, 0),
    ):
        distances = sets.tree_sliced(data)
        ours = min(seconds(lambda part=data: tw.kernel_matrix(sets.tree_sliced(part), 1)) for _ in range(2))
        theirs = peers.seconds("sliced", data.items, 100)
        table[title] = {
            "Ours, trees included": duration(ours),
            "GUDHI's sliced kernel (scaled from 100 diagrams)": duration(theirs),
            "Speed-up (target 50x)": times(theirs / ours),
        }
        if repeats:
            table[title]["SVM accuracy (%), ours / GUDHI's (target: within one deviation)"] = " / ".join(
                protocol.spread_of(protocol.accuracies(matrices, data.labels, repeats))
                for matrices in ([distances], peers.matrices("sliced", data.name, data.items))
            )
    harness.print_table("Diagram kernel matrix", table)


def graph():
    """pynndescent's millions of solves take too long on 20 Newsgroups, so there the peer is POT."""
    table = dict([_graph("wordnet", GRAPH_SIZE), _graph("20news", 500)])
    harness.print_table(f"Wasserstein graph of {GRAPH_SIZE:,} documents, k = {K}", table)


def _graph(name, rows):
    """Our time is scaled from so many `rows`. Recall is against POT's neighbours of 100 documents."""
    corpus = corpora.Corpus(name)
    documents = harness.held_out(corpus.stored, GRAPH_SIZE)[1]
    batch = corpus.space.read(documents, corpus.space.empty_domain())
    bags = corpora.Bags([], batch.domain.extra, batch.measures, batch.measures.span(0, 100))
    truth = [{item: d for d, item in corpora._nearest(bags, query, 1)} for query in range(100)]
    pairs = [(corpora.bag(bags.stored, i), corpora.bag(bags.stored, 300 + i)) for i in range(300)]
    theirs = harness.mean_seconds(lambda pair: corpora.pot_distance(bags.vectors, *pair), pairs)
    theirs *= GRAPH_SIZE * (GRAPH_SIZE - 1) / 2 / thread_count(None)
    cells, peer = {"POT loop (scaled from 300 pairs, as if on all cores)": duration(theirs)}, "POT"

    def described(neighbours, taken):
        return f"{duration(taken)}, recall {corpora.recall(neighbours.tolist(), truth):.3f}"

    if rows == GRAPH_SIZE:
        (neighbours, theirs), peer = _descent(bags), "pynndescent"
        cells["pynndescent's `kantorovich`"] = described(neighbours, theirs)
    model = NeighborsTransformer(corpus.space, n_neighbors=K - 1, distance="wasserstein")
    model.fit_transform(documents[:200])
    build = seconds(model.fit, documents)
    for title, candidates in ("Exact", None), ("The best of 30 candidates", 30):
        found, search = timed(model.set_params(candidates=candidates).transform, documents[:rows])
        ours = build + search * GRAPH_SIZE / rows
        cells[title] = described(found.indices.reshape(-1, K), ours)
        cells[f"{title}: speed-up (target 10x, at higher recall)"] = f"{times(theirs / ours)} {peer}"
    return corpus.title + ("" if rows == GRAPH_SIZE else f" (scaled from {rows} rows)"), cells


def _descent(bags):
    """The graph, with pynndescent's own ground metric for word vectors, and its time without compiling."""
    try:
        from pynndescent import NNDescent
        from pynndescent.distances import euclidean
        from pynndescent.sparse import create_ground_metric
    except ImportError as error:
        raise harness.Unavailable("pynndescent") from error
    weights = csr_matrix((bags.stored.weights, bags.stored.points, bags.stored.offsets), dtype=np.float32)
    options = {"ground_metric": create_ground_metric(bags.vectors, euclidean)}

    def build(rows):
        index = NNDescent(rows, "kantorovich", options, n_neighbors=K, random_state=0, n_jobs=-1)
        return index.neighbor_graph[0]

    build(weights[:200])
    return timed(build, weights)


def large():
    """10,000 orbits of 200 points at each of Orbit's five rates. Their kernel matrix would take 20 GB."""
    try:
        from umap import UMAP
    except ImportError as error:
        raise harness.Unavailable("umap-learn") from error
    diagrams, labels = diagram_sets.orbit(10_000, 200)
    train, test, known, unknown = train_test_split(diagrams, labels, test_size=0.3, random_state=0)
    nystroem, neighbours = (
        NystroemTransformer(tw.Diagrams(), n_components=300),
        NeighborsTransformer(tw.Diagrams(), n_neighbors=14),
    )
    for model in nystroem, neighbours:
        model.fit_transform(train[:400])
    features, embedding = timed(lambda: (nystroem.fit_transform(train), nystroem.transform(test)))
    svm, fitting = timed(LinearSVC().fit, features[0], known)
    found, search = timed(neighbours.fit_transform, diagrams)
    knn = found.indices.reshape(len(labels), -1), found.data.reshape(len(labels), -1)
    umap = UMAP(n_neighbors=15, precomputed_knn=knn, init="random")
    plane, layout = timed(umap.fit_transform, np.zeros((len(labels), 1)))
    votes = np.apply_along_axis(np.bincount, 1, labels[knn[0][:, 1:]], minlength=5).argmax(axis=1)
    steps = {
        "Nyström features, 300 landmarks": (embedding, None),
        "Linear SVM on 70% of them": (fitting, svm.score(features[1], unknown)),
        "TSW graph, 15 neighbours; their vote": (search, np.mean(votes == labels)),
        "UMAP, compiling included; the vote of 15 in the map": (
            layout,
            cross_val_score(KNeighborsClassifier(15), plane, labels).mean(),
        ),
    }
    harness.print_table(
        "50,000 diagrams",
        {
            "Time": {step: duration(taken) for step, (taken, _) in steps.items()},
            "Accuracy (%)": {step: f"{100 * score:.1f}" for step, (_, score) in steps.items() if score},
        },
    )


def main():
    parts = {part.__name__: part for part in (matrix, kernel, graph, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        try:
            parts[name]()
        except harness.Unavailable as error:
            print(f"Skipped {name}: no {error}")


if __name__ == "__main__":
    main()
