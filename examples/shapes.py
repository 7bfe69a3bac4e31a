"""Find the outlines most like a given one by their persistence diagrams, and draw them side by side.

Needs gudhi and matplotlib. Writes shapes.png to the current folder.
"""

import gudhi
import numpy as np
from matplotlib.figure import Figure

import tswindex as tw

rng = np.random.default_rng(0)


def outline(petals):
    """120 points around a flower, turned and moved at random."""
    depth, angles = rng.uniform(0.2, 0.7), np.linspace(0, 2 * np.pi, 2000)
    curve = (1 + depth * np.cos(petals * angles)) * np.exp(1j * (angles + rng.uniform(0, 2 * np.pi)))
    along = np.append(0, np.abs(np.diff(curve)).cumsum())
    points = np.interp(np.linspace(0, along[-1], 120, endpoint=False), along, curve)
    return np.column_stack([points.real, points.imag]) + rng.normal(0, 0.01, (120, 2)) + rng.normal(size=2)


def diagram(points):
    """GUDHI's list of (dimension, (birth, death)), in radii. It does not change as a shape turns or moves."""
    return gudhi.AlphaComplex(points=points).create_simplex_tree(output_squared_values=False).persistence()


shapes = [outline(petals) for petals in rng.integers(2, 8, 500)]
index = tw.Index(tw.Diagrams(dimensions=1))
index.insert(diagram(shape) for shape in shapes)

figure = Figure(figsize=(11, 6.5), layout="constrained")
for petals, row in zip((2, 3, 5, 7), figure.subplots(4, 7), strict=True):
    query = outline(petals)
    pairs = diagram(query)
    hits = index.query(pairs, k=5, distance="wasserstein")
    print("nearest:", hits.ids, "at", hits.distances.round(3))

    row[0].fill(*query.T, color="tab:orange")
    row[0].set_title("query")
    for axes, id, distance in zip(row[1:6], hits.ids, hits.distances, strict=True):
        axes.fill(*shapes[id].T, color="tab:blue")
        axes.set_title(f"W₁ = {distance:.3f}")
    for axes in row[:6]:
        axes.set_aspect("equal")
        axes.axis("off")

    row[6].axline((0, 0), slope=1, color="lightgrey", zorder=0)
    row[6].plot(*np.transpose([pair for dimension, pair in pairs if dimension == 1]), "o", color="tab:orange")
    row[6].plot(*index[hits.ids[0]][:, :2].T, ".", color="tab:blue")
    row[6].set(title="query and nearest", xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], aspect="equal")
    row[6].set(xlabel="birth", ylabel="death")

figure.savefig("shapes.png", dpi=90)
print("wrote shapes.png")
