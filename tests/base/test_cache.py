"""The cache of compiled code, in a small package that has the real modules for it and toy kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import tswindex as tw
from tswindex.base.jit import PLAIN

OUTER = """
from .inner import offset
from .base.jit import jit

@jit
def shifted(x):
    return x + offset()
"""
INNER = """
from .base.jit import jit

@jit
def offset():
    return {}
"""
SCRIPT = """
import numba
numba.__version__ = {!r}
from toy.outer import shifted
{}
print(*map(shifted, {}), "compiled" if shifted.stats.cache_misses else "loaded")
"""


class Toy:
    def __init__(self, root, version):
        self.root, self.package, self.version = root, root / "toy", version
        (self.package / "base").mkdir(parents=True)
        for module in (Path(tw.__file__).parent / "base").glob("*.py"):
            shutil.copy(module, self.package / "base")
        (self.package / "__init__.py").touch()
        (self.package / "outer.py").write_text(OUTER)
        (self.package / "inner.py").write_text(INNER.format(10))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        self.environment = inherited | {"XDG_CACHE_HOME": str(root / "user"), "PYTHONDONTWRITEBYTECODE": "1"}

    def start(self, arguments=(1,), first="", **variables):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-c", SCRIPT.format(self.version, first, arguments)]
        return subprocess.Popen(command, cwd=self.root, env=self.environment | variables, text=True, **pipes)

    def run(self, *args, **options):
        return outcome(self.start(*args, **options))

    def files(self):
        return sorted(self.root.glob("**/tswindex-kernels/*/*"))


def outcome(process):
    output, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    return output.strip()


@pytest.fixture
def toy(tmp_path):
    if PLAIN:
        pytest.skip("this version of numba gets numba's own cache")
    return Toy(tmp_path, numba.__version__)


@pytest.fixture
def plain(tmp_path):
    return Toy(tmp_path, "99.0.0")


@pytest.fixture(params=["toy", "plain"])
def either(request):
    return request.getfixturevalue(request.param)


def test_a_change_in_a_called_kernel_is_noticed(either):
    assert [either.run(), either.run()] == ["11 compiled", "11 loaded"]
    inner = either.package / "inner.py"
    before = inner.stat()
    inner.write_text(INNER.format(20))
    os.utime(inner, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [either.run(), either.run()] == ["21 compiled", "21 loaded"]


def test_a_loaded_kernel_finds_numbas_runtime_and_no_more_is_imported(toy):
    hashed = "import numpy as np\n" + INNER.format("len(np.empty(10 + (hash('text') == 0)))")
    (toy.package / "inner.py").write_text(hashed)
    check = "import sys; shifted(1); print('numba.np.linalg' in sys.modules)"
    assert [toy.run(first=check), toy.run(first=check)] == ["True\n11 compiled", "False\n11 loaded"]


def test_a_process_that_is_upgraded_while_it_runs_saves_nothing(toy):
    assert toy.run(first=f"open('toy/inner.py', 'w').write({INNER.format(20)!r})") == "11 compiled"
    assert toy.files() == []


def test_only_the_last_used_versions_stay(toy):
    toy.run()
    (used,) = toy.files()
    os.utime(used.parent, (0, 0))
    for age in range(1, 21):
        (folder := used.parent.with_name(f"old{age}")).mkdir()
        (folder / "kernel").touch()
        os.utime(folder, (age, age))
    assert toy.run() == "11 loaded"
    (toy.package / "inner.py").write_text(INNER.format(20))
    toy.run()
    assert used in toy.files()
    assert len(toy.files()) == 8


def garbled(content):
    at = content.index(b"shifted")
    return content[:at] + b"S" + content[at + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[: len(content) // 2], garbled])
def test_a_damaged_file_is_replaced(toy, damage):
    toy.run()
    (file,) = toy.files()
    file.write_bytes(damage(file.read_bytes()))
    assert [toy.run(), toy.run()] == ["11 compiled", "11 loaded"]


def test_files_that_changed_places_are_not_loaded(toy):
    toy.run((1, 0.5))
    one, other = toy.files()
    contents = one.read_bytes(), other.read_bytes()
    one.write_bytes(contents[1]), other.write_bytes(contents[0])
    assert toy.run((1, 0.5)) == "11 10.5 compiled"


def test_a_write_that_fails_leaves_nothing(toy):
    pytest.importorskip("resource")
    assert toy.run(first="from resource import *; setrlimit(RLIMIT_FSIZE, (100, 100))") == "11 compiled"
    assert toy.files() == []


@pytest.mark.skipif(os.name != "posix", reason="permissions")
def test_a_read_only_cache_is_used_and_the_users_folder_takes_the_rest(toy):
    """Permissions do not stop the superuser, so an audit hook refuses the writes too."""
    refuse = (
        "import sys\n"
        "def refuse(event, args):\n"
        "    writes = event in ('os.utime', 'os.mkdir') or event == 'open' and 'w' in str(args[1])\n"
        "    if writes and '__pycache__' in str(args[0]):\n"
        "        raise PermissionError\n"
        "sys.addaudithook(refuse)"
    )
    toy.run()
    (warm,) = toy.files()
    warm.parent.chmod(0o555)
    found = [toy.run(arguments, refuse) for arguments in [(1,), (0.5,), (1, 0.5)]]
    warm.parent.chmod(0o755)
    assert found == ["11 loaded", "10.5 compiled", "11 10.5 loaded"]
    assert [file.relative_to(toy.root).parts[0] for file in toy.files()] == ["toy", "user"]


def test_two_processes_that_save_other_signatures_at_once(toy):
    """Each waits before its first rename until the other has got as far."""
    wait = (
        "import sys\n"
        "sys.addaudithook(lambda event, _: event == 'os.rename' and (print(flush=True), sys.stdin.read()))"
    )
    processes = [toy.start((1,), wait), toy.start((0.5,), wait)]
    assert [process.stdout.readline() for process in processes] == ["\n", "\n"]
    assert [*map(outcome, processes)] == ["11 compiled", "10.5 compiled"]
    assert toy.run((1, 0.5)) == "11 10.5 loaded"


def test_numbas_cache_folder_is_the_only_one_if_it_is_set(toy):
    toy.run()
    assert [toy.run(NUMBA_CACHE_DIR="chosen") for _ in range(2)] == ["11 compiled", "11 loaded"]
    assert [file.relative_to(toy.root).parts[0] for file in toy.files()] == ["chosen", "toy"]


def test_code_for_another_processor_is_not_loaded(either):
    assert [either.run(), either.run(NUMBA_CPU_NAME="generic")] == ["11 compiled", "11 compiled"]


def test_an_install_without_source_is_not_cached(either):
    subprocess.run([sys.executable, "-m", "compileall", "-qb", either.package], check=True)
    for file in either.package.rglob("*.py"):
        file.unlink()
    assert (either.run(), either.files()) == ("11 compiled", [])


def test_an_untested_numba_is_used_through_njit_alone(plain):
    (plain.package / "base" / "dispatcher.py").unlink()
    check = "assert type(shifted) is type(numba.njit(lambda: 0)) and not numba.config.CACHE_DIR"
    assert [plain.run(first=check), plain.run(first=check)] == ["11 compiled", "11 loaded"]


def test_a_numba_that_ignores_the_folder_caches_nothing(plain):
    if not hasattr(numba.config, "CACHE_LOCATOR_CLASSES"):
        pytest.skip("this numba cannot be made to")
    assert [plain.run(NUMBA_CACHE_LOCATOR_CLASSES="InTreeCacheLocator") for _ in range(2)] == [
        "11 compiled"
    ] * 2


def test_plain_numba_caches_no_module_that_is_imported_after_an_upgrade(plain):
    (plain.package / "late.py").write_text(INNER.format(1))
    upgrade = f"open('toy/late.py', 'w').write({INNER.format(2)!r})"
    assert plain.run(first=f"{upgrade}; from toy.late import offset; print(offset())") == "2\n11 compiled"
    (plain.package / "late.py").write_text(INNER.format(1))
    assert plain.run(first="from toy.late import offset; print(offset())") == "1\n11 loaded"


def test_a_disabled_compiler_is_named():
    script = "import tswindex as tw; tw.Index(tw.PointClouds()).insert([[[0, 1]]])"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    errors = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True).stderr
    assert errors.splitlines()[-1].startswith(b"ImportError: tswindex cannot run without numba's compiler")
