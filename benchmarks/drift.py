"""TSW's recall among items that have moved, beside that of an index of those items alone.

Scaling and shifting a set keeps its true neighbours, so those are found once.
"""

import numpy as np

import tswindex as tw

from . import exact_shapes, harness

FIRST, LATER, QUERIES, BATCH = 4096, 1000, 200, 50
MOVES = {"× 10": (10, 0), "× 2": (2, 0), "× 0.01": (0.01, 0), "Shifted by 1,000 deviations": (1, 1000)}


def random_diagrams():
    return list(np.random.default_rng(0).random((6000, 12, 2)).cumsum(axis=2))


SETS = {
    "Random diagrams": (tw.Diagrams(), random_diagrams),
    "MNIST diagrams": (tw.Diagrams(), lambda: harness.point_sets("mnist")[0]),
    "MPEG-7 diagrams": (tw.Diagrams(), lambda: harness.point_sets("mpeg7")[0]),
    "MPEG-7 outlines": (tw.PointClouds(), lambda: [x[::4] for x in harness.point_sets("mpeg7_contours")[0]]),
    "Word vectors, 384-d": (tw.PointClouds(), lambda: [x.points[:12] for x in exact_shapes.passages()]),
}


def streamed(space, first, later):
    index = tw.Index(space)
    index.insert(first)
    for start in range(0, len(later), BATCH):
        index.insert(later[start : start + BATCH])
    return index


def column(space, items):
    stored, queries = harness.held_out(items, QUERIES)
    first, later = harness.held_out(stored, LATER)
    first = (first if len(first) >= FIRST else stored * 4)[:FIRST]
    alone = streamed(space, later, [])
    true = [hits.ids for hits in alone.query_many(queries, distance="wasserstein")]
    deviation = np.concatenate(later).std()

    def recall(index, start, scale, shift):
        moved = [query * scale + shift * deviation for query in queries]
        found = index.query_many(moved, only=range(start, start + LATER))
        pairs = zip(found, true, strict=True)
        return np.mean([np.isin(np.subtract(hits.ids, start), ids).mean() for hits, ids in pairs])

    own, moved = recall(alone, 0, 1, 0), {}
    cells = {"Alone": f"{own:.3f}"}
    for name, (scale, shift) in MOVES.items():
        moved[name] = [item * scale + shift * deviation for item in later]
        cells[name] = f"{recall(streamed(space, first, moved[name]), len(first), scale, shift) - own:+.3f}"
    mixed = streamed(space, [item for part in moved.values() for item in part], [])
    least = min(recall(mixed, place * LATER, *move) for place, move in enumerate(MOVES.values()))
    return cells | {"All four in one index: the worst": f"{least - own:+.3f}"}


def main():
    columns = {}
    for title, (space, load) in SETS.items():
        try:
            columns[title] = column(space, load())
        except harness.Unavailable as missing:
            print(f"Skipped {title}: {missing}")
    harness.print_table("Recall of the true 10 nearest, and its change", columns)


if __name__ == "__main__":
    main()
