"""One index among threads and processes, and in an install that cannot write."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import forks
import made_up
import pytest

import tswindex as tw


@pytest.mark.parametrize(
    ("name", "backend"), [*((name, "auto") for name in made_up.SPACES), ("histograms", "faiss-flat")]
)
def test_queries_see_a_consistent_index_while_it_changes(name, backend, rng):
    """Each answer must be that of one of the states that the index went through."""
    index, queries = made_up.index(name, 20, rng, backend=backend), made_up.items(name, 2, rng)
    states, done = [index.copy()], threading.Event()
    made_up.answers(index, queries)

    def answer(index, distance):
        return tuple(
            (*hits.ids, *hits.distances) for hits in index.query_many(queries, 30, distance=distance)
        )

    def read(distance):
        found = {answer(index, distance)}
        while not done.is_set():
            found.add(answer(index, distance))
        return found

    distances = ["tsw", "tsw", "wasserstein", "wasserstein"]
    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read, distance) for distance in distances]
        try:
            for step in range(12):
                index.insert(made_up.items(name, 7, rng))
                states.append(index.copy())
                index.delete(index.ids[step::9])
                states.append(index.copy())
                [index.compact, index.refit, index.info][step % 3]()
                states.append(index.copy())
        finally:
            done.set()
    for distance, reader in zip(distances, readers, strict=True):
        assert reader.result() <= {answer(state, distance) for state in states}


def test_threads_that_insert_and_save_lose_nothing(tmp_path, rng):
    index = made_up.index("documents", 1, rng)

    def write(number):
        (name,) = index.insert([[made_up.WORDS[number]]])
        index.save(tmp_path)
        return name

    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(write, range(24)))
    loaded = tw.Index.load(tmp_path)
    assert sorted(ids) == loaded.ids[1:]
    assert all(
        name in loaded.query_radius([word], 0).ids for name, word in zip(ids, made_up.WORDS, strict=False)
    )


@pytest.mark.parametrize("backend", made_up.BACKENDS)
def test_a_forked_child_can_query_and_insert(backend, rng):
    index, queries = (
        made_up.index("histograms", 200, rng, backend=backend),
        made_up.items("histograms", 20, rng),
    )
    expected = index.query_many(queries, threads=2)
    inside, done = threading.Event(), threading.Event()

    def stalling():
        inside.set()
        done.wait()
        yield queries[0]

    def child():
        made_up.assert_same(index.query_many(queries, threads=2), expected)
        assert index.insert(queries * 10, threads=2) == list(range(200, 400))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(index.insert, stalling())
        inside.wait()
        status = forks.run(child)
        done.set()
    assert status == 0


def test_spawned_and_joblib_workers_answer_alike(tmp_path, rng):
    joblib = pytest.importorskip("joblib")
    tasks = []
    for name in made_up.SPACES:
        made_up.index(name, 40, rng).save(tmp_path / name)
        tasks.append((tw.Index.load(tmp_path / name), made_up.items(name, 2, rng)))
        shutil.rmtree(tmp_path / name)
    expected = [made_up.answers(*task) for task in tasks]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.starmap(made_up.answers, tasks) == expected
    mapped = joblib.Parallel(2, max_nbytes=64)  # so that arrays arrive as read-only maps
    assert mapped(joblib.delayed(made_up.answers)(*task) for task in tasks) == expected


def test_a_read_only_install_with_no_home_folder(tmp_path, rng):
    """A file stands wherever a cache folder would go, which stops even the superuser."""
    install = shutil.copytree(
        Path(tw.__file__).parent, tmp_path / "tswindex", ignore=shutil.ignore_patterns("__pycache__")
    )
    index = made_up.index("histograms", 3, rng)
    index.save(tmp_path / "index")
    (tmp_path / "index" / "tswindex.lock").unlink(missing_ok=True)
    folders = [tmp_path / "index", *(file.parent for file in install.rglob("__init__.py"))]
    for folder in folders:
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    before = set(tmp_path.rglob("*"))
    script = "import tswindex as tw; i = tw.Index.load('index'); print(tw.__file__, i.query(i[1]).ids)"
    environment = {"HOME": os.devnull, "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    for folder in folders:
        folder.chmod(0o755)
    assert (result.stderr, result.stdout) == ("", f"{install / '__init__.py'} {index.query(index[1]).ids}\n")
    assert set(tmp_path.rglob("*")) == before
