"""Find the colour palettes nearest to a given one. A palette is a weighted cloud of points in RGB space.

Needs matplotlib. Writes point_clouds.png to the current folder.
"""

import numpy as np
from matplotlib.figure import Figure

import tswindex as tw

rng = np.random.default_rng(0)


def palette():
    """Four shades each of three colours, with the share of a picture that each covers."""
    colours = rng.random((3, 1, 3)) + np.linspace(-0.1, 0.1, 4)[:, None]
    shares = rng.dirichlet([3, 3, 3]).repeat(4) * rng.uniform(0.5, 1, 12)
    return tw.Measure(colours.reshape(-1, 3).clip(0, 1), shares)


def draw(axes, item, title):
    shares = item.weights / item.weights.sum()
    axes.barh(0, shares, left=shares.cumsum() - shares, color=item.points)
    axes.set_title(title)
    axes.axis("off")


index = tw.Index(tw.PointClouds())
index.insert(palette() for _ in range(20_000))

figure = Figure(figsize=(11, 5), layout="constrained")
for row in figure.subplots(4, 5):
    query = palette()
    hits = index.query(query, k=4, distance="wasserstein")
    print(f"nearest: {hits.ids}; by TSW alone: {index.query(query, k=4).ids}")
    draw(row[0], query, "query")
    for axes, id, distance in zip(row[1:], hits.ids, hits.distances, strict=True):
        draw(axes, index[id], f"W₁ = {distance:.3f}")

move = index.space.explain(query, index[hits.ids[0]])[0]
print(
    f"the costliest move takes {move.mass:.0%} from {np.round(move.source, 2)} to {np.round(move.target, 2)}"
)

figure.savefig("point_clouds.png", dpi=90)
print("wrote point_clouds.png")
