"""Save a tiny index of each space in the current format, with its answers: `python tests/write_fixtures.py`.

Run it once for each new format. The fixtures of a released format are never written again.
"""

import json
from pathlib import Path

import made_up
import numpy as np

from tswindex import Chains, HeightTrees
from tswindex.storage.manifest import FORMAT

TREES = {
    "histograms": Chains(2, 8),
    "clouds": Chains(2, 8),
    "diagrams": Chains(2, 8, fan=True),
    "forest": HeightTrees(1),
}
"""Smaller than the defaults, to keep the files small."""


def main():
    folder = Path(__file__).parent / "fixtures" / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    for name in [*made_up.SPACES, "forest"]:
        rng, space = np.random.default_rng(0), "clouds" if name == "forest" else name
        index = made_up.index(space, 20 if name == space else 50, rng, trees=TREES.get(name))
        if name == "forest":  # with two shells, a test for drift and pinned points
            index.insert(
                [*rng.normal(size=(2, 150, 2)) / 50 + [2, 2], *rng.normal(size=(2, 300, 2)) / 2 + 40]
            )
            index.refit()
            index.insert(made_up.items(space, 40, rng))
            index.delete([0])
            index.compact()
        index.insert(made_up.items(space, 2, rng), ["é", 99])
        index.delete([3])
        index.save(folder / name)
        (folder / name / "tswindex.lock").unlink(missing_ok=True)
        queries = made_up.items(space, 3, rng)
        record = {"ids": index.ids, "queries": queries, "answers": made_up.answers(index, queries)}
        (folder / f"{name}.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
