"""What reading files adds to a build, and what a sync costs."""

import contextlib
import gc
import io
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tswindex as tw
from tswindex.cli import main as command

from .command import COMMAND, quickest, run
from .harness import Unavailable, duration, point_sets, print_table, records, seconds

PASSES = 3
FILES = 10_000


def documents(name):
    frame = pd.DataFrame(records(name))
    arguments = frame["text"].tolist(), frame["id"].tolist(), frame[["label"]].to_dict("records")
    return tw.Documents, arguments, frame, frame.to_dict("records"), []


def shapes(name, space, columns):
    items, labels = point_sets(name)
    ids, labels, sizes = [f"s{number}" for number in range(len(items))], labels.tolist(), [*map(len, items)]
    frame = pd.DataFrame(np.concatenate(items), columns=columns)
    frame = frame.assign(id=np.repeat(ids, sizes), label=np.repeat(labels, sizes))
    objects = [
        {"id": id, "label": label, "points": item.tolist()}
        for id, label, item in zip(ids, labels, items, strict=True)
    ]
    return (
        space,
        (items, ids, [{"label": label} for label in labels]),
        frame,
        objects,
        ["--space", space.name],
    )


def histograms(folder):
    support, counts = np.argwhere(np.ones((8, 8))), np.random.default_rng(0).poisson(3, (20_000, 64))
    np.save(folder / "support.npy", support)
    frame = pd.DataFrame(counts, columns=[f"bin{number}" for number in range(64)])
    options = ["--space", "histograms", "--support", str(folder / "support.npy")]
    objects = [{"id": id, "counts": row} for id, row in enumerate(counts.tolist())]
    return (
        lambda: tw.Histograms(support),
        (counts, range(len(counts))),
        frame.assign(id=frame.index),
        objects,
        options,
    )


def quietly(*arguments):
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        if command([*map(str, arguments)]):
            raise RuntimeError(messages.getvalue())


def reading(folder, space, arguments, frame, objects, options):
    """In one process, so that starting hides nothing. Each build is saved."""
    paths = {"CSV": folder / "a.csv", "JSON Lines": folder / "a.jsonl", "Parquet": folder / "a.parquet"}
    frame.to_csv(paths["CSV"], index=False)
    frame.to_parquet(paths["Parquet"])
    paths["JSON Lines"].write_text("".join(json.dumps(value) + "\n" for value in objects))

    def from_memory(target):
        index = tw.Index(space())
        index.insert(*arguments, on_empty="skip")
        index.save(target)

    builds = {"From memory": from_memory}
    for name, path in paths.items():
        builds[name] = lambda target, path=path: quietly("build", target, path, *options)
    passes = [
        {name: seconds(build, tempfile.mkdtemp(dir=folder)) for name, build in builds.items()}
        for _ in range(PASSES)
    ]
    least = {name: min(times[name] for times in passes) for name in builds}
    memory = least.pop("From memory")
    return {"From memory": duration(memory)} | {
        name: f"{own / memory - 1:+.0%}" for name, own in least.items()
    }


def syncing(folder):
    """Whole processes. Starting is what `tswindex info` takes, which also opens the index."""
    texts, notes, index = (
        [record["text"] for record in records("20news")],
        folder / "notes",
        folder / "synced",
    )
    for number, text in enumerate(texts[:FILES]):
        path = notes / str(number // 100) / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    time.sleep(2)  # the times of a file that has only just been written are not trusted
    sync = [*COMMAND, "sync", index, notes]
    first = seconds(run, sync)
    start, unchanged = quickest([*COMMAND, "info", index], sync, passes=PASSES)
    rows = {
        "The first, which builds": duration(first),
        "Starting, and opening the index": duration(start),
        "No file changed": f"{duration(unchanged - start)} more",
    }
    for posts in 1, 100:
        times = []
        for attempt in range(PASSES):
            start_at = FILES + attempt * 100
            (notes / "0" / "0.txt").write_text("\n".join(texts[start_at : start_at + posts]), "utf-8")
            before = {file.name for file in index.iterdir()}
            times.append(seconds(run, sync))
            written = sum(file.stat().st_size for file in index.iterdir() if file.name not in before)
        size = (notes / "0" / "0.txt").stat().st_size
        rows[f"One file of {size / 1e3:,.0f} KB changed"] = (
            f"{duration(min(times) - start)} more; writes {written / 1e3:,.0f} KB"
        )
    return rows


def main():
    gc.set_threshold(200_000)  # as the command does when it starts
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sets = {
            "20 Newsgroups": lambda: documents("20news"),
            "Banking77": lambda: documents("banking77"),
            "MNIST diagrams": lambda: shapes("mnist", tw.Diagrams, ["birth", "death"]),
            "MPEG-7 outlines": lambda: shapes("mpeg7_contours", tw.PointClouds, ["x", "y"]),
            "20,000 histograms": lambda: histograms(folder),
        }
        try:
            print_table("Added to a build", {name: reading(folder, *make()) for name, make in sets.items()})
            print_table(f"A sync of {FILES:,} posts", {"Measured": syncing(folder)})
        except Unavailable as missing:
            print(f"Skipped: {missing}")


if __name__ == "__main__":
    main()
