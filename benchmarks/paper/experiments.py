"""Each experiment prints its tables and returns its figure."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import tswindex as tw
from tswindex.base.threads import parallel_map

from .. import harness
from . import peers, sets
from .protocol import accuracies, accuracy, spread_of, timed

OURS, PAPER, EXACT = "TSW, default trees", "TSW, the paper's trees", "Exact transport"
COLOURS = {OURS: "C0", PAPER: "C1"}


def documents(repeats):
    methods = {"Sliced Wasserstein": sets.sliced, "Word overlap": sets.word_overlap}
    results = {}
    for name, size in ("twitter", 1000), ("classic", 600):
        whole = sets.load(name)
        part = whole.sample(size)
        for data, more in (whole, {}), (part, {EXACT: sets.exact}):
            results[data.title] = _compare(data, methods | more, repeats)
        results[whole.title][EXACT] = None, results[part.title][EXACT][1] * _pairs(whole) / _pairs(part)
    return _show(results)


def diagrams(repeats):
    shapes, orbit = sets.load("mpeg7"), sets.load("orbit")
    part = orbit.sample(200).cut(100)
    results = {}
    for data in shapes, part:
        results[data.title] = rows = _compare(data, {EXACT: sets.exact}, repeats)
        for name in peers.NAMES:
            scores = accuracies(peers.matrices(name, data.name, data.items), data.labels, repeats)
            rows[f"GUDHI {name}"] = scores, peers.seconds(name, data.items, 40)
    results[orbit.title] = rows = _compare(orbit, {}, repeats)
    few = orbit.sample(40)
    rows[EXACT] = None, harness.seconds(sets.exact, few) * _pairs(orbit) / _pairs(few)
    for name in peers.NAMES:
        rows[f"GUDHI {name}"] = None, peers.seconds(name, orbit.items, 40 if name == "sliced" else 5)
    return _show(results)


def trees(repeats):
    """Every repeat grows other trees, so the spread includes their randomness."""
    sizes = {"twitter": 1000, "classic": 600, "mpeg7": 200, "orbit": 500}
    counts, depths, repeats = (1, 3, 10, 20), (2, 4, 6, 8), -(-repeats // 2)
    figure, axes = plt.subplots(4, len(sizes), figsize=(11, 8.5), layout="constrained")
    table = {}
    for (name, size), column in zip(sizes.items(), axes.T, strict=True):
        data = sets.load(name).sample(size)
        default, cells = tw.Index(data.space).fit(data.items).trees, table.setdefault(data.title, {})
        for label, family, setting, values, pair in (
            (OURS, default, "slices", counts, column[:2]),
            (PAPER, data.paper_trees, "slices", counts, column[:2]),
            (PAPER, data.paper_trees, "depth", depths, column[2:]),
        ):
            runs = [_regrown(data, replace(family, **{setting: value}), repeats) for value in values]
            scores, seconds = map(np.array, zip(*runs, strict=True))
            style = {"marker": "o", "color": COLOURS[label], "label": label}
            pair[0].errorbar(values, 100 * scores.mean(axis=1), 100 * scores.std(axis=1), capsize=2, **style)
            pair[1].plot(values, seconds, **style)
            pair[0].set(title=data.title, ylabel="accuracy (%)", xticks=values)
            pair[1].set(xlabel=setting, ylabel="seconds", xticks=values)
            for value, row in zip(values, scores, strict=True):
                cells[f"{label}, {setting}={value}"] = spread_of(row)
    axes[0, 0].legend(fontsize=8)
    harness.print_table("Accuracy (%)", table)
    return figure


def change(repeats):
    """Sequences of 60 Orbit diagrams whose rate changes before item 35."""
    orbit, length, at, count = sets.load("orbit"), 60, 35, 2 * repeats
    methods = {
        OURS: sets.tree_sliced,
        PAPER: lambda data: sets.tree_sliced(data, tw.PartitionTrees(12, 6)),
        "GUDHI sliced": lambda data: peers.matrix("sliced", data.items),
    }
    figure, axes = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    rng, table = np.random.default_rng(0), {}
    for ax, (title, classes) in zip(axes, {"3.5 to 4.0": (1, 2), "4.0 to 4.1": (2, 3)}.items(), strict=True):
        misses = {name: [] for name in methods}
        for sequence in range(count):
            before, after = (rng.permutation(np.flatnonzero(orbit.labels == label)) for label in classes)
            data = replace(orbit, items=[orbit.items[i] for i in (*before[:at], *after[at:length])])
            for name, method in methods.items():
                distances = method(data)
                ratios = tw.fisher_ratios(tw.kernel_matrix(distances, tw.quantile_t(distances)))
                misses[name].append(abs(ratios.argmax() - at))
                if not sequence:
                    ax.plot(range(1, length), ratios[1:] / ratios.max(), label=name)
        ax.axvline(at, color="grey", linestyle=":")
        ax.set(title=f"Rate {title}", xlabel="items before the split", ylabel="ratio / its maximum")
        table[f"Rate {title}"] = {
            name: f"{row.count(0)}, {sum(miss <= 2 for miss in row)}" for name, row in misses.items()
        }
    axes[0].legend(fontsize=8)
    harness.print_table(f"Of {count} changes: found exactly, within 2", table)
    return figure


def _compare(data, others, repeats):
    """{method: (accuracies, seconds for the matrix)}"""
    methods = {OURS: sets.tree_sliced, PAPER: lambda part: sets.tree_sliced(part, data.paper_trees)} | others
    rows = {}
    for name, method in methods.items():
        method(data.sample(20))
        matrix, seconds = timed(method, data)
        rows[name] = accuracies([matrix], data.labels, repeats, indefinite=name == EXACT), seconds
    return rows


def _regrown(data, family, repeats):
    matrices, seconds = zip(*(timed(sets.tree_sliced, data, family, s) for s in range(repeats)), strict=True)
    return list(parallel_map(lambda s: accuracy([matrices[s]], data.labels, s), range(repeats))), np.median(
        seconds
    )


def _pairs(data):
    return len(data.items) * (len(data.items) - 1) / 2


def _show(results):
    scored = {
        title: {name: row for name, row in rows.items() if row[0] is not None}
        for title, rows in results.items()
    }
    for heading, source, cell in (
        ("Accuracy (%)", scored, lambda name, scores, _: spread_of(scores)),
        ("Time for the matrix", results, _time_cell),
    ):
        columns = {
            title: {name: cell(name, *row) for name, row in rows.items()} for title, rows in source.items()
        }
        harness.print_table(heading, columns)
    figure, axes = plt.subplots(1, len(scored), figsize=(11, 3.4), layout="constrained")
    names = list(dict.fromkeys(name for rows in scored.values() for name in rows))
    legend = {}
    for ax, (title, rows) in zip(axes, scored.items(), strict=True):
        for name, (scores, seconds) in rows.items():
            style = {"fmt": "osD^v<>"[names.index(name)], "color": f"C{names.index(name)}", "capsize": 2}
            legend[name] = ax.errorbar(seconds, 100 * scores.mean(), 100 * scores.std(), **style)
        ax.set(title=title, xscale="log", xlabel="seconds for the matrix", ylabel="accuracy (%)")
        ax.set_xlim(ax.get_xlim()[0] / 3, ax.get_xlim()[1] * 3)  # so that a power of ten is in view
        ax.tick_params(which="minor", labelbottom=False)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, fontsize=8)
    return figure


def _time_cell(name, scores, seconds):
    text = f"{seconds / 3600:.1f} h" if seconds > 3600 else harness.duration(seconds)
    return f"≈ {text}" if scores is None or name.startswith("GUDHI") else text
