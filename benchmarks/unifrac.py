"""Weighted UniFrac: the 10 nearest of each of 10,000 samples on 10,000 tips, against all pairs in the peers.

`unifrac` is used from this Python or from any `python3` on PATH that has it. All run on one thread.
"""

import inspect
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from scipy import sparse

import tswindex as tw

from . import harness

SAMPLES = TIPS = 10_000
HABITATS = 20
READS = 10_000
K = 10
SUBSETS = 250, 1_000
"""The peers' time is a · n + b · n², fitted on these many samples."""

UNIFRAC = """
import sys, time
import biom, numpy, scipy.sparse, skbio, unifrac
folder, size = sys.argv[1], int(sys.argv[2])
counts = scipy.sparse.load_npz(folder + "/counts.npz")[:size]
table = biom.Table(counts.T, [f"t{i}" for i in range(counts.shape[1])], [f"s{i}" for i in range(size)])
with biom.util.biom_open(folder + "/table.biom", "w") as file:
    table.to_hdf5(file, "benchmark")
start = time.perf_counter()
distances = unifrac.weighted_unnormalized_fp32(folder + "/table.biom", folder + "/tree.nwk")
print(time.perf_counter() - start)
numpy.save(folder + "/distances.npy", distances.data)
"""


def random_newick(rng, first, stop):
    """A tree on tips `first` to `stop`, with splits less even than a Yule tree's, as real ones are."""
    if stop - first == 1:
        return f"t{first}"
    cut = first + 1 + int(rng.beta(0.5, 0.5) * (stop - first - 1) * (1 - 1e-9))
    left, right = rng.exponential(0.03, 2)
    return f"({random_newick(rng, first, cut)}:{left:.6f},{random_newick(rng, cut, stop)}:{right:.6f})"


def random_counts(rng):
    """Reads from log-normal abundances, which vary by tip, by habitat and clade, and by sample."""
    clades = np.sort(rng.integers(0, 200, TIPS))
    habitats = 1.5 * rng.normal(size=TIPS) + rng.normal(size=(HABITATS, TIPS)) * 2
    habitats += 2 * rng.normal(size=(HABITATS, 200))[:, clades]
    rows = []
    for habitat in rng.integers(0, HABITATS, SAMPLES):
        shares = np.exp(habitats[habitat] + 1.5 * rng.normal(size=TIPS) + rng.normal(size=200)[clades])
        rows.append(sparse.csr_array(rng.poisson(shares * (READS / shares.sum()))[None]))
    return sparse.vstack(rows, format="csr")


def with_scikit_bio(folder, size):
    try:
        from skbio import TreeNode
        from skbio.diversity import beta_diversity
    except ImportError:
        raise harness.Unavailable("scikit-bio") from None
    counts = sparse.load_npz(folder / "counts.npz")[:size].toarray()
    tree, taxa, found = TreeNode.read(str(folder / "tree.nwk")), [f"t{i}" for i in range(TIPS)], []
    options = {"taxa": taxa, "tree": tree, "validate": False}
    if "engine" in inspect.signature(beta_diversity).parameters:
        options["engine"] = "fast"
    numba.set_num_threads(1)
    time = harness.seconds(lambda: found.append(beta_diversity("weighted_unifrac", counts, **options)))
    return time, found[0].data


def with_unifrac(folder, size):
    pythons = [sys.executable, *(shutil.which("python3", path=place) for place in os.get_exec_path())]
    for python in filter(None, pythons):
        if subprocess.run([python, "-c", "import unifrac"], capture_output=True).returncode == 0:
            command, one_thread = (
                [python, "-c", UNIFRAC, folder, str(size)],
                os.environ | {"OMP_NUM_THREADS": "1"},
            )
            printed = subprocess.check_output(command, env=one_thread, text=True)
            return float(printed.split()[-1]), np.load(folder / "distances.npy")
    raise harness.Unavailable("unifrac")


def all_pairs(peer, folder):
    """A peer's seconds for all the samples, and its distances within the larger subset."""
    peer(folder, 10)
    (small, _), (large, distances) = (peer(folder, size) for size in SUBSETS)
    slope, intercept = np.polyfit(SUBSETS, np.divide([small, large], SUBSETS), 1)
    return SAMPLES * (intercept + slope * SAMPLES), distances


def neighbours(newick, counts):
    """From the Newick text and the table to the neighbours of every sample, besides itself."""
    index = tw.Index(tw.Phylogeny(newick))
    index.insert(counts, threads=1)
    return index.query_many(counts, k=K + 1, threads=1)


def main():
    rng = np.random.default_rng(0)
    newick, counts = random_newick(rng, 0, TIPS) + ";", random_counts(rng)
    print(f"{SAMPLES:,} samples on {TIPS:,} tips, {counts.nnz / SAMPLES:.0f} taxa a sample")
    found = np.array([hits.distances for hits in neighbours(newick, counts[: SUBSETS[1]])])
    ours = harness.seconds(neighbours, newick, counts)
    times, ratios, errors = {"tswindex, build and search": harness.duration(ours)}, {}, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sparse.save_npz(folder / "counts.npz", sparse.csr_matrix(counts))
        (folder / "tree.nwk").write_text(newick)
        for label, peer in {"scikit-bio": with_scikit_bio, "unifrac": with_unifrac}.items():
            try:
                time, distances = all_pairs(peer, folder)
            except harness.Unavailable as missing:
                print(f"skipped: {missing}")
                continue
            row = f"{label}, all pairs (scaled from {SUBSETS[1]:,})"
            times[row], ratios[row] = harness.duration(time), harness.times(time / ours)
            errors[row] = f"{abs(np.sort(distances)[:, : K + 1] - found).max():.0e}"
    columns = {"Time": times, "Speed-up": ratios, "Target": dict.fromkeys(ratios, "2x")}
    harness.print_table("UniFrac neighbours", columns | {"Largest difference": errors})


if __name__ == "__main__":
    main()
