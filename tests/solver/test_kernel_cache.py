"""The cache of compiled kernels is only a cache: no state of it changes an answer."""

import random
import resource
import shutil

import numba
import pytest

from decispec.solver.kernels.jit import kernel


def triple(x):
    return 3 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def is_loaded(x=5):
    """Call the kernel as a new process would. True if it came from the cache."""
    compiled = kernel(triple)
    assert compiled(x) == 3 * x
    return bool(compiled.stats.cache_hits)


def damaged(content, rng):
    place = rng.randrange(len(content))
    yield b""
    yield content[:place]
    yield rng.randbytes(len(content))
    yield content[:place] + bytes(len(content) - place)
    for place in rng.sample(range(len(content)), 6):
        yield content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]


def test_a_damaged_file_is_compiled_anew_and_replaced(folder):
    assert [is_loaded(), is_loaded()] == [False, True]
    (file,) = folder.rglob("*.nb?")
    for content in damaged(file.read_bytes(), random.Random(0)):
        file.write_bytes(content)
        assert [is_loaded(), is_loaded()] == [False, True]


def test_the_code_for_other_types_is_not_run(folder):
    assert not is_loaded(5) and not is_loaded(0.5)
    first, second = folder.rglob("*.nbc")
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert not is_loaded(5) and not is_loaded(0.5)


def test_a_change_to_any_kernel_outdates_the_rest(folder, monkeypatch):
    assert not is_loaded()
    monkeypatch.setattr("decispec.solver.kernels.cache._SOURCES", "other")
    assert not is_loaded()


def test_a_folder_that_is_lost_after_import(folder):
    compiled = kernel(triple)
    (inner,) = folder.iterdir()
    shutil.rmtree(inner)
    inner.write_text("no folder")
    assert compiled(5) == 15


@pytest.mark.parametrize("room", [0, 500])
def test_compiling_on_a_full_disk(folder, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        was_loaded = is_loaded()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.stat().st_size for file in folder.rglob("*.nbc")} == {room}
    assert [was_loaded, is_loaded(), is_loaded()] == [False, False, True]
