"""Draw a t-SNE map of persistence diagrams from their true Wasserstein neighbours, with no n × n matrix.

Needs scikit-learn and matplotlib. Writes map.png to the current folder.
"""

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline

import tswindex as tw
from tswindex.sklearn import NeighborsTransformer

rng = np.random.default_rng(0)


def diagram(loops, size):
    """Like that of a shape with so many `loops`: a far point for each, and noise near the diagonal."""
    lifetimes = np.append(size * rng.normal(1, 0.05, loops), rng.exponential(0.01, rng.integers(5, 15)))
    births = rng.uniform(0.05, 0.2, len(lifetimes))
    return np.column_stack([births, births + lifetimes])


loops, sizes = rng.integers(1, 6, 1000), rng.uniform(0.6, 1.4, 1000)
diagrams = list(map(diagram, loops, sizes))

plane = make_pipeline(
    NeighborsTransformer(tw.Diagrams(), n_neighbors=91, distance="wasserstein"),  # 3 × perplexity + 1
    TSNE(perplexity=30, metric="precomputed", init="random", random_state=0),
).fit_transform(diagrams)

figure = Figure(figsize=(9, 4), layout="constrained")
left, right = figure.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
left.legend(
    *left.scatter(*plane.T, c=loops, s=6, cmap="tab10", vmin=1, vmax=11).legend_elements(), title="loops"
)
figure.colorbar(right.scatter(*plane.T, c=sizes, s=6), label="size of the loops")
figure.savefig("map.png", dpi=80)
print(f"wrote map.png, a map of {len(diagrams):,} diagrams")
