"""The README's plot: recall against time on 20 Newsgroups, for each way to search and each peer."""

from pathlib import Path

from . import harness, peers
from .corpora import Corpus, K, recall
from .exact_documents import Ours, gensim_seconds

PLOT = Path(__file__).parent.parent / "docs" / "images" / "headline.png"


def measure(corpus):
    """{name: (seconds, recall)} for ours, and for the peers."""
    ours, truth = Ours(corpus), corpus.truth()

    def timed(method, queries):
        found = []
        taken = harness.mean_seconds(lambda query: found.append(method(query)), queries)
        return taken, recall(found[1:], truth)

    own = {"TSW": timed(lambda query: ours.index.query(query, K).ids, corpus.queries)}
    for name, options in {"best of 40": {"candidates": 40}, "exact": {}}.items():
        taken, hits = ours.warm(**options)
        own[name] = taken, recall([found.ids for found in hits], truth)
    theirs = {"gensim": (gensim_seconds(corpus), 1.0)}
    try:
        trees = peers.TreeEstimators(corpus.bags)
        for name, method in {"Quadtree": trees.quadtree, "Flowtree": trees.flowtree}.items():
            theirs[name] = timed(lambda query, method=method: method(query, K), range(len(corpus.queries)))
    except harness.Unavailable as missing:
        print(f"Skipped: {missing}")
    return own, theirs


def draw(own, theirs, size):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for label, points, colour in ("tswindex", own, "tab:blue"), ("peers", theirs, "tab:gray"):
        axes.scatter(*zip(*points.values(), strict=True), color=colour, label=label)
        for name, point in points.items():
            side = "right" if name.startswith("best") else "center"
            axes.annotate(name, point, xytext=(0, 7), textcoords="offset points", ha=side, color=colour)
    axes.set(xscale="log", xlabel="Time a query, one thread", ylabel="Share of the true 10 nearest")
    axes.set_title(f"Word Mover's Distance among {size:,} newsgroup posts")
    axes.xaxis.set_major_formatter(lambda value, _: harness.duration(value))
    axes.margins(0.08, 0.15)
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    figure.savefig(PLOT)


if __name__ == "__main__":
    try:
        corpus = Corpus("20news")
        draw(*measure(corpus), len(corpus.stored))
    except harness.Unavailable as missing:
        print(f"Skipped: {missing}")
