"""Seeded random histories of an index, against a dict and brute force."""

import pickle

import made_up
import numpy as np
import pytest

import tswindex as tw

APPROXIMATE = ("faiss-ivf", "faiss-hnsw")


class Machine:
    def __init__(self, name, backend, seed, path):
        self.name, self.path, self.rng = name, path, np.random.default_rng(seed)
        self.index = tw.Index(made_up.space(name), backend=backend, seed=seed)
        self.model, self.next_id, self.saved = {}, 0, None
        self.earlier = []
        if seed % 2:
            self.index.fit(self.items(5))

    def items(self, count):
        return made_up.items(self.name, count, self.rng)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def some_ids(self, share):
        return [name for name in self.model if self.rng.random() < share]

    def store(self, ids, items, metadata):
        for name, item, value in zip(ids, items, metadata, strict=True):
            self.model.pop(name, None)
            self.model[name] = item, value
        self.next_id = max([self.next_id, *(name + 1 for name in ids if isinstance(name, int))])

    def insert(self):
        items = self.items(self.pick([1, 1, 3, 20, 45]))
        ids = list(range(self.next_id, self.next_id + len(items)))
        assert self.index.insert(items) == ids
        self.store(ids, items, [None] * len(items))

    def replace(self):
        ids = [*self.some_ids(0.1), f"é{self.rng.integers(99)}-{self.next_id}", self.next_id + 2]
        items, metadata = self.items(len(ids)), [{"was": name} for name in ids]
        self.index.insert(iter(items), iter(ids), iter(metadata), replace=True)
        self.store(ids, items, metadata)

    def delete(self):
        ids = self.some_ids(self.pick([0.05, 0.3, 0.3, 0.6, 1]))
        self.index.delete(ids)
        for name in ids:
            del self.model[name]

    def fail(self):
        with pytest.raises(tw.ItemError):
            self.index.insert(self.items(3), ["twin", "other", "twin"])
        with pytest.raises(KeyError):
            self.index.delete([*self.some_ids(0.5), "absent"])

    def refit(self):
        self.index.refit()

    def compact(self):
        self.index.compact()
        assert self.index.info()["deleted"] == 0
        (following,) = self.index.copy().insert(self.items(1))
        assert following in (self.next_id, 10 ** len(str(self.next_id - 1)))
        self.next_id = following

    def save(self):
        self.index.save(self.path)
        self.saved = dict(self.model), self.next_id

    def reopen(self):
        self.save()
        self.revert()

    def revert(self):
        if self.saved:
            self.index = tw.Index.load(self.path)
            self.model, self.next_id = dict(self.saved[0]), self.saved[1]

    def repickle(self):
        self.index = pickle.loads(pickle.dumps(self.index))

    def branch(self):
        """A copy goes its own way, and must neither disturb this index nor be disturbed."""
        other, queries = self.index.copy(), self.items(2)
        other.insert(self.items(2))
        self.earlier.append((other, queries, made_up.answers(other, queries)))

    def step(self):
        steady = [self.fail, self.compact, self.save, self.reopen, self.repickle, self.branch]
        action = self.pick(
            [self.insert] * 3 + [self.replace, self.delete] * 2 + [self.refit, self.revert] + steady
        )
        queries = self.items(2)
        if action == self.compact and self.model:  # only distances between stored items stay
            queries = [self.pick(list(self.model.values()))[0] for _ in queries]
        before = self.distances(queries, {})
        if self.index.info()["trees_frozen"]:
            steady += [self.insert, self.delete]
        action()
        if action in steady:
            for old, new in zip(before, self.distances(queries, {}), strict=True):
                kept = old.keys() & new.keys()
                assert [new[name] for name in kept] == pytest.approx([old[name] for name in kept], abs=1e-9)
        self.check(queries)

    def distances(self, queries, options):
        """By brute force over the model's own copies of the items."""
        if not self.model:
            return [{} for _ in queries]
        matrix = self.index.pairwise(queries, [item for item, _ in self.model.values()], threads=1, **options)
        return [dict(zip(self.model, row.tolist(), strict=True)) for row in matrix]

    def check(self, queries):
        index, model = self.index, self.model
        assert index.ids == list(model) and len(index) == len(model)
        for name in self.some_ids(0.03):
            assert name in index and index.metadata(name) == model[name][1]
            assert index.space.wasserstein(index[name], model[name][0]) == pytest.approx(0, abs=1e-9)
        exact = {"distance": "wasserstein", "order": self.pick([1, 2])}
        tsw, true = self.distances(queries, {}), self.distances(queries, exact)
        k, only = self.pick([1, 4, 1000]), self.pick([None, None, self.some_ids(0.2)])
        for options, rows in ({}, tsw), (exact, true):
            sure = bool(options) or index.backend not in APPROXIMATE
            for hits, row in zip(index.query_many(queries, k, only=only, **options), rows, strict=True):
                self.expect(hits, row, ranking(row, only)[:k], sure)
            radius = rows[0][self.pick(ranking(rows[0]))] if ranking(rows[0]) else 1
            within = [name for name in ranking(rows[0], only) if rows[0][name] <= radius + 1e-10]
            hits = index.query_radius(queries[0], radius + 1e-10, only=only, **options)
            self.expect(hits, rows[0], within if sure else hits.ids, sure)
        candidates = index.query(queries[0], k + 3, only=only).ids
        hits = index.query(queries[0], k, only=only, candidates=k + 3, **exact)
        self.expect(hits, true[0], ranking(true[0], candidates)[:k], True)

    def expect(self, hits, row, ids, sure):
        """Ties are compared in the index's own distances, since two sums may round apart."""
        assert len(hits) == len(set(hits.ids)) == len(ids)
        assert hits.distances == pytest.approx([row[name] for name in hits.ids], abs=1e-9)
        assert hits.metadata == [self.model[name][1] for name in hits.ids]
        order = list(zip(hits.distances, map(list(self.model).index, hits.ids), strict=True))
        assert order == sorted(order)
        if sure:
            assert hits.distances == pytest.approx([row[name] for name in ids], abs=1e-9)
            for name in set(ids) - set(hits.ids):
                assert all(self.model[name][0] != self.model[other][0] for other in set(hits.ids) - set(ids))


def ranking(row, only=None):
    allowed = [name for name in row if row[name] < np.inf and (only is None or name in only)]
    return sorted(allowed, key=lambda name: round(row[name], 9))


@pytest.mark.parametrize("backend", made_up.BACKENDS)
@pytest.mark.parametrize("name", made_up.SPACES)
def test_a_random_history(name, backend, tmp_path):
    seed = 7 * made_up.SPACES.index(name) + made_up.BACKENDS.index(backend)
    run(Machine(name, backend, seed, tmp_path), 25)


def run(machine, steps):
    for _ in range(steps):
        machine.step()
    for other, queries, answers in machine.earlier:
        assert made_up.answers(other, queries) == answers
