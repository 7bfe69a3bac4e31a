"""The ranking of `Index.search`, written out in plain numpy from the formulas in the manual."""

from collections import Counter

import numpy as np
import Stemmer
from xxhash import xxh3_64_intdigest

stem = Stemmer.Stemmer("english").stemWord


class Oracle:
    """For `documents`, a dict of lists of ASCII words by id, on the trees of `index`."""

    def __init__(self, index, documents):
        self.space, self.forest, self.documents = index.space, index._state.embedding.forest, documents
        self.rows, self.attachments = (
            index._state.domain.lexicon.rows,
            index._state.embedding.placed.attachments,
        )
        self.below = {name: self.counts(words) for name, words in documents.items()}

    def nodes(self, word):
        if word in self.rows:
            return self.attachments[self.rows[word], :2].tolist()
        found, vectors = self.space.lookup([word])
        return self.forest.place(vectors).attachments[0, :2].tolist() if found else []

    def counts(self, words):
        """The words below each edge."""
        counts, parent = Counter(), self.forest.tree.parent
        for word, count in Counter(words).items():
            counts.update(
                dict.fromkeys([("word", word), ("stem", stem(word)), ("prefix", stem(word)[:5])], count)
            )
            for node in self.nodes(word):
                while parent[node] >= 0:
                    counts[node] += count
                    node = parent[node]
        return counts

    def column(self, edge, below):
        return np.minimum([counts[edge] for counts in below.values()], 255)

    def weights(self, question, below):
        weights, trees = Counter(), min(self.forest.count, 2)
        for word in question:
            lengths = {("word", word): 0.3, ("stem", stem(word)): 1.0, ("prefix", stem(word)[:5]): 0.5}
            if np.count_nonzero(self.column(("stem", stem(word)), below)) < 32:
                lengths |= {
                    node: 0.2 / trees for node in self.nodes(word) if self.forest.tree.parent[node] >= 0
                }
            for edge, length in lengths.items():
                column = self.column(edge, below)
                having = np.count_nonzero(column)
                rarity = np.log((len(column) + 1) / (having + 0.5))
                weights[edge] += length * rarity * np.sqrt((column.sum() + 1) / (having + 1))
        if len(set(question)) == 1 and np.count_nonzero(self.column(("word", question[0]), below)) == 1:
            weights["word", question[0]] += 5 * weights.total()
        return weights

    def search(self, question, only=None, texts=None):
        """The ids and the distances of all hits: among the documents, or among `texts`."""
        documents = self.documents if texts is None else dict(enumerate(texts))
        below = (
            self.below if texts is None else {name: self.counts(words) for name, words in documents.items()}
        )
        lengths = np.array([len(words) for words in documents.values()])
        every = below if texts is None else dict(enumerate([*self.below.values(), *below.values()]))
        weights, scores = self.weights(question, every), np.zeros(len(documents))
        for edge, weight in weights.items():
            t = self.column(edge, below)
            scores += (
                weight * (t > 0) * np.maximum(0.2, t / (t + 1.2 * (0.25 + 0.75 * lengths / lengths.mean())))
            )
        distances, ids = 1 - scores / weights.total(), list(documents)
        order = np.argsort(distances.round(12), kind="stable")
        order = np.array([at for at in order if scores[at] > 0 and (only is None or ids[at] in only)], int)
        distances = distances[order]
        if len(order) > 1:
            distances[:32] = smoothed(distances[:32], [documents[ids[at]] for at in order[:32]])
        final = np.lexsort((order, distances.round(12)))
        return [ids[at] for at in order[final]], distances[final]


def smoothed(distances, documents):
    table = np.zeros((len(documents), 2**16))
    for row, words in zip(table, documents, strict=True):
        counts = Counter(xxh3_64_intdigest(f"s{stem(word)}".encode()) % 2**16 for word in words)
        for count, key in sorted(((min(count, 255), key) for key, count in counts.items()), reverse=True)[
            :64
        ]:
            row[key] = np.sqrt(count)
    table = table[:, table.any(axis=0)]
    table *= np.log((len(table) + 1) / np.count_nonzero(table, axis=0))
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    cosines = table @ table.T * (1 - np.eye(len(table)))
    feedback = (cosines + np.diag(cosines.max(axis=1)))[:, :5].sum(axis=1)
    distances = distances - 0.3 * (distances - distances[0]) * feedback / max(feedback.max(), 1e-100)
    pulls = 8 * cosines**3 / cosines.max(axis=1, keepdims=True).clip(1e-100) ** 2
    return distances - (pulls * (distances[:, None] - distances).clip(0)).sum(axis=1) / (
        1 + pulls.sum(axis=1)
    )
