"""Usual first runs: import, build a small index and get one answer.

`python tests/first_runs.py` rewrites the list of their kernels, from which the second compiler works.
With the name of a run, it does only that run.
"""

import json
import subprocess
import sys
from collections import defaultdict

SPACES = ["documents", "diagrams", "clouds-2d", "clouds-384d", "histograms", "phylogeny"]
QUESTION = "delete a directory and everything in it"


def exact_answer(name):
    """The nearest of 1,000 made-up items of 30 points. This uses only what every release has."""
    import numpy as np

    import tswindex as tw

    rng, count, size = np.random.default_rng(0), 1001, 30
    if name == "documents":
        words = [f"w{number}" for number in range(2000)]
        space = tw.Documents(dict(zip(words, rng.normal(size=(2000, 100)), strict=True)))
        items = [" ".join(words[int(2000 * x**3)] for x in rng.random(size)) for _ in range(count)]
    elif name == "diagrams":
        space, items = tw.Diagrams(), list(rng.random((count, size, 2)).cumsum(axis=2))
    elif name.startswith("clouds"):
        space, items = tw.PointClouds(), list(rng.normal(size=(count, size, int(name[7:-1]))))
    else:
        newick = "(" * 199 + "t0:1" + "".join(f",t{number}:1):1" for number in range(1, 200)) + ";"
        space = tw.Histograms(rng.random((200, 2))) if name == "histograms" else tw.Phylogeny(newick)
        items = [np.bincount(rng.integers(200, size=size), minlength=200) for _ in range(count)]
    index = tw.Index(space)
    index.insert(items[1:])
    return index.query(items[0], distance="wasserstein").ids


def print_kernels(name):
    """Do a run, and print the size of each kernel that it needed."""
    from tswindex.base import second_compiler, signatures
    from tswindex.cli.entry import main

    second_compiler._schedule.stop()
    main(["demo", QUESTION]) if name == "demo" else exact_answer(name)
    sizes = {
        signatures.describe(kernel, signature): len(
            kernel.overloads[signature].library._get_module_for_linking().as_bitcode()
        )
        for kernel, signature in second_compiler._schedule.needed
    }
    print(json.dumps(sizes))


def kernels(name):
    code = f"import sys; sys.path[:0] = {sys.path!r}; import first_runs; first_runs.print_kernels({name!r})"
    return json.loads(subprocess.check_output([sys.executable, "-c", code]).splitlines()[-1])


def write_list():
    from tswindex.base.second_compiler import FIRST, FIRST_RUNS

    runs, sizes = defaultdict(list), {}
    for name in [*SPACES, "demo"]:
        own = kernels(name)
        own[FIRST + next(iter(own))] = 0
        sizes |= own
        for kernel in own:
            runs[kernel].append(name)
    lines = [f"{' '.join(runs[kernel])}\t{kernel}\n" for kernel in sorted(sizes, key=sizes.get, reverse=True)]
    FIRST_RUNS.write_text("".join(["# Written by: python tests/first_runs.py\n", *lines]), "utf-8")


if __name__ == "__main__":
    print(exact_answer(sys.argv[1])) if sys.argv[1:] else write_list()
