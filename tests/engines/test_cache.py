"""Compiled code is kept in bounded memory, and made once."""

import concurrent.futures
import gc
import threading
import tracemalloc
from unittest import mock

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.compiler import Unsupported
from jaxbandit.engines.base import COMPILED
from jaxbandit.engines.cache import Cache
from jaxbandit.engines.program import to_jaxpr

MB = 2**20


def holding(size):
    table = np.zeros(size, np.uint8)
    return to_jaxpr(lambda at: jnp.asarray(table)[at], 0)[0]


def test_the_least_recently_used_code_goes_once_the_bytes_are_exceeded():
    cache, source = Cache(40 * MB), holding(8 * MB)
    for key in "abcdae":
        cache.get(key, object, source)
        assert cache.bytes <= 40 * MB
    assert [key for key in "acdeb" if cache.get(key, list) == []] == ["b"]


def test_the_latest_code_is_kept_whatever_its_size():
    cache = Cache(MB)
    assert cache.get("a", object, holding(2 * MB)) is cache.get("a", object)


def test_threads_make_each_code_once_and_different_codes_together():
    cache, together = Cache(), threading.Barrier(2, timeout=60)

    def make():
        together.wait()
        return object()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(lambda key: cache.get(key, make), "abababab"))
    assert len(set(codes)) == cache.misses == 2


def test_a_refusal_is_kept():
    cache, make = Cache(), mock.Mock(side_effect=Unsupported("the operation `fft`"))
    for _ in range(2):
        with pytest.raises(Unsupported, match="fft"):
            cache.get("a", make)
    assert make.call_count == 1


def test_a_failure_is_not_kept():
    cache = Cache()
    with pytest.raises(ZeroDivisionError):
        cache.get("a", lambda: 1 / 0)
    assert cache.get("a", lambda: 1) == 1


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["fused", "scan"])
def test_fresh_tables_do_not_pile_up(engine, monkeypatch):
    def call(number):
        table = np.full((MB, 2), 1 / number, np.float32)
        env = jb.Varying(lambda t: jnp.asarray(table)[t.astype(int)])
        jb.simulate(jb.Uniform(), env, horizon=5, runs=1, engine=engine)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    monkeypatch.setattr(COMPILED, "most_bytes", 1)
    call(1)
    tracemalloc.start()
    try:
        first, _, last = map(call, range(2, 5))
    finally:
        tracemalloc.stop()
    assert last - first < 4 * MB
