"""What the scan engine does to suit XLA must change no result."""

import math
import os
import subprocess
import sys
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import threadpoolctl
from jax import lax

import jaxbandit as jb
from jaxbandit.engines import cost, scan
from jaxbandit.engines.jaxprs import equations
from jaxbandit.engines.scan import batching, blocks, lapack, platforms, rewriting
from jaxbandit.random import discrete
from jaxbandit.study.description import describe
from jaxbandit.study.settings import Settings
from tests.compiler.harness import LANES
from tests.compiler.test_arrays import FAMILIES, arguments, controlling, reading, writing
from tests.compiler.test_generated import PROGRAMS, generated


def assert_matches_vmap(function, given, batched, rule=rewriting.masked_writes):
    pairs = list(zip(given, batched, strict=True))
    jaxpr = jax.make_jaxpr(function)(*(x[0] if varies else x for x, varies in pairs))
    lanes_last = [np.moveaxis(x, 0, -1) if varies else x for x, varies in pairs]
    results = jax.jit(batching.over_lanes(jaxpr, LANES, rule))(*lanes_last)
    expected = jax.jit(jax.vmap(function, [0 if varies else None for varies in batched], -1))(
        *given
    )
    for got, wanted in zip(results, jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def all_of(families):
    return lambda *given: [family(*given) for family in families]


@pytest.mark.parametrize(
    ("rule", "length"),
    [
        (rewriting.masked_writes, 5),
        pytest.param(rewriting.written_out, 5, marks=pytest.mark.slow),
        pytest.param(rewriting.masked_writes, 37, marks=pytest.mark.slow),
    ],
)
def test_rewriting_matches_vmap(rule, length):
    assert_matches_vmap(all_of(FAMILIES), arguments(length), [True] * 4, rule)


@pytest.mark.parametrize("varying", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
def test_batching_matches_vmap_when_the_lanes_share_arguments(varying):
    batched = [position == varying for position in range(4)]
    given = [x if varies else x[7] for x, varies in zip(arguments(37), batched, strict=True)]
    assert_matches_vmap(all_of([reading, writing, controlling]), given, batched)


@pytest.mark.parametrize("seed", range(PROGRAMS // 3))
def test_batching_matches_vmap_on_a_generated_program(seed):
    assert_matches_vmap(*generated(seed))


@pytest.mark.parametrize(
    ("policy", "delay"), [(jb.SlidingWindowUCB(window=777), 0), (jb.UCB(), 776)]
)
def test_a_round_never_turns_a_whole_ring_over(policy, delay):
    settings = Settings.checked(horizon=1000, runs=8, delay=delay)
    (program,) = describe(policy, jb.Bernoulli([0.3, 0.5]), settings).programs
    text = str(jax.make_jaxpr(scan.functions(program, 8, "cpu")[1])(*scan.forms(program, 8)))
    assert "[777,8]" in text
    assert "[8,777]" not in text


def test_the_accelerator_loop_plays_exactly_the_rounds_asked_for():
    policy, env = jb.BoltzmannGumbel(), jb.Bernoulli([0.3, 0.5, 0.6])
    study = describe(policy, env, Settings.checked(horizon=100, runs=8))
    (program,), inputs = study.programs, study.groups[0].inputs(np.arange(8))
    start, advance = map(jax.jit, scan.functions(program, 8, "gpu"))
    state = start(inputs)
    for played, stops in [(0, [1, 31, 32]), (32, [33, 97]), (97, [100])]:
        state, _, ending = advance(inputs, state, program.schedule(played, stops))
    totals = jax.tree.unflatten(jax.tree.structure(program.ending), ending).totals
    expected = jb.simulate(policy, env, horizon=100, runs=8)
    np.testing.assert_array_equal(totals["pulls"].T, expected.pulls)


ON_SEVERAL_DEVICES = """
import threading, jax, jaxbandit as jb
from jaxbandit.engines import scan
used, put, all_used = set(), scan.Scan.put, threading.Event()
def put_together(self, worker, arrays):  # or a quick worker could take a slow one's block
    used.add(self.device(worker))
    all_used.set() if len(used) == 3 else all_used.wait(20)
    return put(self, worker, arrays)
scan.Scan.put = put_together
ds = jb.simulate(jb.UCB(), jb.Bernoulli([0.4, 0.5]), horizon=50, runs=500, engine="scan")
print(len(used), ds.attrs["device"], ds.pulls.values.tolist())
"""


def test_runs_spread_over_devices_and_do_not_depend_on_their_number():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", ON_SEVERAL_DEVICES], env=environment)
    alone = jb.simulate(jb.UCB(), jb.Bernoulli([0.4, 0.5]), horizon=50, runs=500, engine="scan")
    assert printed.decode().strip() == f"3 3 × cpu {alone.pulls.values.tolist()}"


class Factorising(jb.IndexPolicy):
    def index(self, stats, key):
        root = jnp.linalg.cholesky(jnp.diag(1 / stats.counts) + 0.01)
        return stats.means + root @ jax.random.normal(key, stats.means.shape)


def test_a_heavy_run_goes_alone_and_depends_on_no_other_run_or_stop():
    env, options = jb.Gaussian([0.4, 0.5, 0.45]), {"horizon": 150, "engine": "scan"}
    many = jb.simulate(Factorising(), env, runs=5, record=[63, 64, 65], **options)
    one = jb.simulate(Factorising(), env, runs=range(3, 4), record=range(1, 151), **options)
    assert many.attrs["block"] == one.attrs["block"] == 1
    np.testing.assert_array_equal(one.reward.sel(t=many.t)[0], many.reward[3])
    pure = jax.jit(lambda: jb.run_once(Factorising(), env, horizon=150, run=3).pulls)
    np.testing.assert_array_equal(one.pulls[0], pure())


class Transforming(jb.IndexPolicy):
    def index(self, stats, key):
        return jnp.fft.ifft(jnp.fft.fft(stats.means)).real + stats.widths


def test_blocks_suit_the_runs_unless_scan_is_asked_for(monkeypatch):
    monkeypatch.setattr(scan, "cpu_cores", lambda: 2)
    study = Transforming(), jb.Gaussian([0.4, 0.5, 0.45])
    chosen, asked = (jb.simulate(*study, horizon=40, runs=7, engine=x) for x in ("auto", "scan"))
    assert (chosen.attrs["engine"], chosen.attrs["block"], asked.attrs["block"]) == ("scan", 4, 1)
    np.testing.assert_array_equal(chosen.pulls, asked.pulls)


def test_no_batch_of_matrices_is_large_enough_for_jaxlib_to_split():
    def function(large, small):
        inverses = lax.fori_loop(0, 1, lambda _, x: jnp.linalg.inv(x), large)
        return inverses, jnp.linalg.eigvalsh(small), jnp.linalg.qr(large[..., :20], "r")

    def batches(function):
        found = equations(jax.make_jaxpr(function)(*given))
        shapes = [e.invars[0].aval.shape for e in found if e.primitive.name in cost.LAPACK]
        return {(math.prod(shape[:-2]), shape[-2]) for shape in shapes}

    rng = np.random.default_rng(0)
    given = np.eye(30) * 9 + rng.normal(size=(2, 3, 30, 30)), rng.normal(size=(70, 4, 4))
    looped = lapack.in_small_batches(function)
    assert batches(function) == {(6, 30), (70, 4)}
    assert batches(looped) == {(1, 30), (31, 4), (8, 4)}
    for got, wanted in zip(jax.jit(looped)(*given), jax.jit(function)(*given), strict=True):
        np.testing.assert_array_equal(got, wanted)


PER_ARM_INVERSES = """
import jax.numpy as jnp, jaxbandit as jb
class Inverting(jb.IndexPolicy):
    def index(self, stats, key):
        return jnp.linalg.inv(jnp.eye(128) + stats.widths[:, None, None])[:, 0, 0]
print(jb.simulate(Inverting(), jb.Bernoulli([0.5] * 10), horizon=50, runs=16).engine)
"""


@pytest.mark.slow
def test_batches_of_matrices_on_every_core_come_to_an_end():
    printed = subprocess.check_output([sys.executable, "-c", PER_ARM_INVERSES], timeout=300)
    assert printed.decode().strip() == "scan"


def block_of(policy, lanes):
    study = describe(policy, jb.Bernoulli([0.3, 0.5]), Settings.checked(horizon=100, runs=lanes))
    engine = scan.Scan(jax.devices())
    inputs = engine.put(0, study.groups[0].inputs(np.arange(lanes)))
    return engine, engine.compile(study.programs[0]), study.programs[0], inputs


def test_a_chunk_writes_over_the_last_but_not_over_what_was_read():
    engine, executable, program, inputs = block_of(jb.UCB(), 128)
    state = executable.start(0, 128, inputs)
    state, rows, _ = executable.advance(0, 128, inputs, state, program.schedule(0, [5, 9]))
    read, places = engine.get(rows[0], 2), [x.unsafe_buffer_pointer() for x in (*state, *rows)]
    before = read.copy()
    state, rows, _ = executable.advance(0, 128, inputs, state, program.schedule(9, [50, 99]))
    assert {x.unsafe_buffer_pointer() for x in (*state, *rows)} == set(places)
    np.testing.assert_array_equal(read, before)
    assert (engine.get(rows[0], 2) != before).any()


@pytest.mark.parametrize("rows", [0, 5, 8])
def test_only_the_rows_that_are_due_leave_an_accelerator(rows, monkeypatch):
    engine, array = scan.Scan(jax.devices()), jnp.arange(24).reshape(8, 3)
    monkeypatch.setattr(scan.Scan, "on_cpu", False)
    with mock.patch.object(scan, "_rows_of", wraps=scan._rows_of) as sliced:
        np.testing.assert_array_equal(
            engine.get(array, rows), np.asarray(array)[:rows], strict=True
        )
    assert sum(call.args[2] for call in sliced.call_args_list) == rows % 8


def test_temporaries_are_counted_and_limit_a_block():
    class Wasteful(jb.IndexPolicy):
        def index(self, stats, key):
            return jnp.sort(jax.random.uniform(key, (2, 50_000)) + stats.means[:, None])[:, 9]

    _, executable, program, _ = block_of(Wasteful(), 1)
    assert executable.working_bytes(1) > 400_000 > program.lane_bytes
    card = mock.Mock(memory_stats=lambda: {"bytes_limit": 2**32})
    assert blocks.on_accelerators(program, 10**6, [card], lambda lanes: lanes * 2**24) == 64
    assert blocks.on_accelerators(program, 3, [card], lambda lanes: lanes * 2**24) == 4


def test_products_on_an_accelerator_are_in_full_precision_unless_stated():
    def products(x):
        x = lax.fori_loop(0, 3, lambda _, x: jax.jit(jnp.matmul)(x, x), x)
        return jnp.matmul(x, x, precision="high")

    jaxpr = platforms.for_platform(jax.make_jaxpr(products)(jnp.eye(2)), "tpu")
    found = [e.params["precision"][0] for e in equations(jaxpr) if "precision" in e.params]
    assert found == [lax.Precision.HIGHEST, lax.Precision.HIGH]


@pytest.mark.parametrize(("platform", "expected"), [("cpu", -3), ("gpu", 9), ("tpu", 3)])
def test_each_platform_gets_its_own_branch(platform, expected):
    branches = {"cuda": jnp.square, "rocm": jnp.square, "tpu": jnp.abs, "default": jnp.negative}
    jaxpr = jax.make_jaxpr(lambda x: lax.platform_dependent(x, **branches))(3.0)
    settled = rewriting.rewritten(platforms.for_platform(jaxpr, platform), rewriting.unchanged)
    assert settled(3.0) == [expected]


@pytest.mark.parametrize("platform", ["gpu", "tpu"])
def test_an_accelerator_breaks_a_tie_without_a_product_of_integers(platform):
    flags, word = np.arange(70) % 3 == 1, np.uint32(2**32 * 20.5 / 23)
    jaxpr = platforms.for_platform(jax.make_jaxpr(discrete.draw)(word, flags), platform)
    assert "dot_general" not in {equation.primitive.name for equation in equations(jaxpr)}
    assert rewriting.rewritten(jaxpr, rewriting.unchanged)(word, flags) == [61]


def test_blas_keeps_to_one_thread_until_the_last_block_is_done():
    def threads():
        return {
            x["num_threads"] for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"
        }

    assert lapack.wants_one_thread(block_of(Factorising(), 1)[2])
    assert not lapack.wants_one_thread(block_of(jb.UCB(), 1)[2])
    first, second = lapack.one_thread(), lapack.one_thread()
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() <= {1}
        assert threads() == before
