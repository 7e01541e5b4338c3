"""A pause of the garbage collector always ends."""

import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from decispec.collector import without_collector


def test_an_interrupt_ends_the_pause():
    def interrupted():
        assert not gc.isenabled()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        without_collector(interrupted)
    assert gc.isenabled()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_child_that_is_forked_during_another_threads_pause_collects():
    both = Barrier(2, timeout=60)
    with ThreadPoolExecutor(1) as threads:
        threads.submit(without_collector, lambda: (both.wait(), both.wait()))
        both.wait()
        with multiprocessing.get_context("fork").Pool(1) as child:
            collects = gc.isenabled(), child.apply(gc.isenabled)
        both.wait()
    assert collects == (False, True)
    assert gc.isenabled()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_an_interrupt_as_the_pause_ends_leaves_a_later_child_alone(monkeypatch):
    enable = gc.enable

    def interrupted():
        enable()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gc, "enable", interrupted)
        without_collector(list)
    gc.disable()
    try:
        with multiprocessing.get_context("fork").Pool(1) as child:
            assert not child.apply(gc.isenabled)
    finally:
        gc.enable()
