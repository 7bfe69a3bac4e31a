"""The paper's data sets, as near as public data allows, and the distances that are compared on them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

import tswindex as tw
from tswindex.backends.matrix import l1_matrix
from tswindex.base.rows import DenseRows, SparseRows

from .. import corpora, diagram_sets, harness

SHAPES = ("apple", "bell", "bottle", "car", "classic", "cup", "device0", "face", "heart", "key")


@dataclass(frozen=True)
class Set:
    name: str
    title: str
    space: object
    items: list
    labels: np.ndarray
    paper_trees: object

    def sample(self, count):
        """About `count` evenly spaced items."""
        step = max(1, len(self.items) // count)
        items = self.items[::step]
        title = self.title if step == 1 else f"{self.title}, {len(items):,}"
        return replace(self, title=title, items=items, labels=self.labels[::step])

    def cut(self, points):
        """Each diagram's most persistent `points`."""
        return replace(self, items=[diagram_sets.most_persistent(item, points) for item in self.items])


@cache
def load(name):
    if name == "orbit":
        return Set(name, "Orbit", tw.Diagrams(), *diagram_sets.orbit(), tw.PartitionTrees(12, 5))
    if name == "mpeg7":
        diagrams, labels = diagram_sets.load(name)
        chosen = np.flatnonzero(np.isin(labels, SHAPES))
        diagrams = [diagrams[i] for i in chosen]
        return Set(name, "MPEG-7", tw.Diagrams(), diagrams, labels[chosen], tw.PartitionTrees(6, 6))
    space, stop_words = corpora.default_space(), harness.data_file("documents/stop_words.txt").read_text()
    splitter = tw.Documents({"a": [1]}, stop_words=stop_words.split())
    documents = [(splitter.tokens(text), label) for text, label in corpora.labelled_texts(name)]
    items, labels = zip(*(document for document in documents if document[0]), strict=True)
    return Set(
        name, corpora.TITLES[name], space, list(items), np.array(labels), tw.FarthestPointTrees(10, 6, 4)
    )


def tree_sliced(data, trees=None, seed=0):
    """From the items to the matrix: reading them, growing trees and embedding are all included."""
    index = tw.Index(data.space, trees=trees, seed=seed)
    index.insert(data.items)
    return index.pairwise()


def exact(data):
    return tw.Index(data.space).pairwise(data.items, distance="wasserstein")


def word_overlap(data):
    bags, vectors = _bags(data)
    return l1_matrix(SparseRows(bags.offsets, bags.points, bags.weights, len(vectors)))


def sliced(data, slices=20, cells=128):
    """Sliced Wasserstein between documents: the mean of ∫ |F − G|, with F and G averaged over each cell."""
    bags, vectors = _bags(data)
    directions = np.random.default_rng(0).normal(size=(slices, vectors.shape[1]))
    weights, blocks = csr_array((bags.weights, bags.points, bags.offsets)), []
    for positions in directions @ vectors.T / np.linalg.norm(directions, axis=1)[:, None]:
        edges = np.quantile(positions, np.linspace(0, 1, cells + 1))
        blocks.append(weights @ (edges[1:] - positions[:, None]).clip(0, np.diff(edges)))
    return l1_matrix(DenseRows(np.hstack(blocks) / slices))


def _bags(data):
    batch = data.space.read(data.items, data.space.empty_domain())
    return batch.measures, batch.domain.extra
