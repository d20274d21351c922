"""The promises of docs/conventions.md."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit.engines import fused
from jaxbandit.engines.base import COMPILED
from jaxbandit.execution.chunks import ChunkSizer
from tests.policies.scripted import Always

ENV = jb.Bernoulli([0.3, 0.5, 0.6])
BOTH = pytest.mark.parametrize("engine", ["fused", "scan"])


def bge(c=0.5, env=ENV, **options):
    return jb.simulate(jb.BoltzmannGumbel(c), env, **{"horizon": 300, "runs": 5} | options)


def test_axes_are_not_mixed_up():
    policy = Always(jb.Sweep([0, 1, 2, 2, 1, 0, 1], name="pick", labels=list("abcdefg")))
    ds = jb.simulate(
        policy, jb.Constant([1, 2, 4]), horizon=11, runs=5, record=range(1, 12), track="pulls"
    )
    assert dict(ds.regret.sizes) == {"pick": 7, "run": 5, "t": 11}
    assert dict(ds.pulls.sizes) == {"pick": 7, "run": 5, "t": 11, "arm": 3}
    assert dict(ds.reward_sums.sizes) == {"pick": 7, "run": 5, "arm": 3}
    pays = xr.DataArray([1, 2, 4, 4, 2, 1, 2], {"pick": ds.pick})
    assert (ds.reward == pays * ds.t).all()
    assert (ds.regret == (4 - pays) * ds.t).all()
    assert ds.pulls.sel(pick="c", run=3, t=7).values.tolist() == [0, 0, 7]
    assert ds.arm_means.values.tolist() == [1, 2, 4]
    assert {ds[name].dtype for name in ("regret", "reward", "reward_sums")} == {np.dtype(float)}


@BOTH
def test_a_run_does_not_depend_on_other_runs_points_or_recording(engine):
    swept = bge(jb.Sweep([0.1, 0.5, 2]), engine=engine, runs=40, record=[7, 150])
    alone = bge(0.5, engine=engine, runs=range(33, 38), record=range(1, 301))
    xr.testing.assert_equal(swept.sel(c=0.5, run=alone.run, drop=True), alone.sel(t=swept.t))
    assert len(np.unique(alone.reward, axis=0)) == 5


@BOTH
def test_a_run_does_not_depend_on_chunks_or_threads(engine, monkeypatch):
    usual = bge(engine=engine, runs=150)
    monkeypatch.setattr(ChunkSizer, "after", lambda *_: 7)
    monkeypatch.setattr(fused.cpu, "cpu_cores", lambda: 5)
    xr.testing.assert_equal(
        bge(engine=engine, runs=150, record=range(1, 301)).sel(t=usual.t), usual
    )


def test_ranges_of_runs_concatenate():
    parts = xr.concat([bge(runs=3), bge(runs=range(3, 5))], "run", data_vars="minimal")
    xr.testing.assert_equal(parts, bge(runs=5))


def test_the_engines_and_the_pure_function_draw_the_same_bits():
    policy = jb.Boltzmann(1e9)  # so hot that rounding cannot change a choice
    native, general = (
        jb.simulate(policy, ENV, horizon=99, runs=6, seed=7, engine=e) for e in ("fused", "scan")
    )
    xr.testing.assert_allclose(native, general, rtol=1e-10)
    pure = jax.jit(jax.vmap(lambda run: jb.run_once(policy, ENV, horizon=99, seed=7, run=run)))
    outcome = pure(jnp.arange(6))
    np.testing.assert_array_equal(outcome.reward_sums, native.reward_sums)
    np.testing.assert_allclose(outcome.regret, native.regret[:, -1], rtol=1e-6)


def test_policies_share_reward_noise_and_seeds_do_not():
    env, options = jb.Bernoulli([0.5, 0.5]), {"horizon": 500, "runs": 4}
    results = jb.compare({"a": jb.UCB(), "b $_": Always(1)}, env, **options)
    xr.testing.assert_equal(results["a"].reward, results["b $_"].reward)
    assert not jb.simulate(Always(1), env, seed=1, **options).reward.equals(results["a"].reward)


def test_the_policy_and_the_reward_do_not_share_a_key():
    class Coin(Always):
        def select(self, state, now, key):
            return state, jb.Decision(jb.random.bernoulli(key, 0.5).astype(int))

    for policy in Coin(), jb.Boltzmann(1e9):
        ds = jb.simulate(policy, jb.Bernoulli([0.5, 0.5]), horizon=1000, runs=100).sum("run")
        assert (abs(ds.reward_sums / ds.pulls - 0.5) < 4 * 0.5 / np.sqrt(ds.pulls)).all()


@pytest.mark.parametrize(("engine", "horizon"), [("scan", 10**6), ("fused", 10**8)])
def test_regret_and_reward_do_not_drift(engine, horizon):
    ds = jb.simulate(Always(1), jb.Constant([0.51, 0.5]), horizon=horizon, runs=1, engine=engine)
    np.testing.assert_allclose(ds.regret[0], 0.01 * ds.t, rtol=1e-10)
    np.testing.assert_array_equal(ds.reward[0], 0.5 * ds.t)


@pytest.mark.parametrize("horizon", [2 * 10**7, pytest.param(10**8, marks=pytest.mark.slow)])
def test_counts_and_means_do_not_stall(horizon):
    track = {"count": lambda state: state.counts, "mean": lambda state: state.means}
    ds = jb.simulate(jb.UCB(), jb.Constant([0.3]), horizon=horizon, runs=1, track=track)
    assert ds["count"][0, -1] == ds.pulls == horizon
    assert ds["mean"][0, -1] == pytest.approx(0.3, rel=1e-6)
    assert ds.reward_sums / horizon == pytest.approx(0.3, rel=1e-6)


def test_regret_is_gaps_times_pulls():
    means = np.random.default_rng(0).normal(size=50) * 1000
    ds = jb.simulate(jb.Boltzmann(2000), jb.Gaussian(means), horizon=200_000, runs=2)
    np.testing.assert_allclose(ds.regret[:, -1], ds.pulls.values @ (means.max() - means), 1e-10)


@BOTH
def test_new_values_compile_nothing(engine):
    bge(engine=engine)
    before = COMPILED.misses
    other = jb.Bernoulli([0.1, 0.2, 0.9])
    bge(jb.Sweep([1, 2]), other, engine=engine, seed=3, horizon=77, runs=9)
    assert COMPILED.misses == before


@BOTH
def test_edited_helpers_and_arrays_never_run_stale(engine):
    notebook = {"bonus": np.array([0.0, 9.0, 0.0]), "shape": lambda x: x}

    class Mine(jb.IndexPolicy):
        def index(self, stats, key):
            return notebook["shape"](stats.means + notebook["bonus"])

    def favourite():
        return int(
            jb.simulate(Mine(), ENV, horizon=20, runs=1, engine=engine).pulls.argmax("arm")[0]
        )

    assert favourite() == 1
    notebook["bonus"][:] = 0, 5, 9
    assert favourite() == 2
    notebook["shape"] = lambda x: -x
    assert favourite() == 0


def test_sweeps_cross_unless_they_are_one():
    c2, rounds = jb.Sweep([0.25, 1, 4], name="C2"), jb.Sweep([0, 50])
    policy = jb.BoltzmannGumbel(c2.map(np.sqrt), location=c2)
    ds = jb.simulate(policy, jb.MaliciousStart(ENV, 2, rounds), horizon=300, runs=5)
    assert ds.regret.dims == ("C2", "rounds", "run", "t")
    alone = jb.simulate(
        jb.BoltzmannGumbel(2, 4), jb.MaliciousStart(ENV, 2, 50), horizon=300, runs=5
    )
    xr.testing.assert_equal(ds.sel(C2=4, rounds=50, drop=True), alone)


def test_a_sweep_over_instances_compiles_once_for_each_number_of_arms():
    means = [[0.1, 0.2, 0.3, 0.4], [0.5] * 6, [0.4, 0.3, 0.2, 0.1], [0.9] * 6]
    before = COMPILED.misses
    ds = bge(env=jb.Sweep([jb.Bernoulli(row) for row in means]), delay=1)
    assert COMPILED.misses - before == 2
    for at, row in enumerate(means):
        point = ds.sel(env=at, drop=True)
        xr.testing.assert_equal(point.dropna("arm"), bge(env=jb.Bernoulli(row), delay=1))
        assert (point.pulls[:, len(row) :] == 0).all()


def test_a_sweep_may_stand_for_one_mean():
    gap = jb.Sweep([0.1, 0.2], name="gap")
    ds = bge(env=jb.Bernoulli([0.5, 0.5, gap.map(lambda gap: 0.5 + gap)]))
    assert ds.arm_means.sel(gap=0.2).values.tolist() == [0.5, 0.5, 0.7]


@pytest.mark.parametrize(
    "values", [np.linspace(-0.3, 0.7, 11), jnp.linspace(-0.3, 0.7, 11), np.arange(-0.3, 0.75, 0.1)]
)
def test_float_labels_can_be_selected_as_typed(values):
    assert jb.Sweep(values).coordinates("c").tolist() == [x / 10 for x in range(-3, 8)]


def test_per_run_instances_differ_by_run_and_not_by_policy_or_wrapper():
    env = jb.Bernoulli(jb.PerRun(lambda key: jax.random.uniform(key, (3,))))
    four, five = bge(env=env, runs=4), bge(jb.Sweep([1, 2]), jb.MaliciousStart(env), runs=5)
    assert len(np.unique(five.arm_means.sel(c=1))) == 15
    np.testing.assert_array_equal(four.arm_means, five.arm_means.sel(c=2)[:4])
    gaps = four.arm_means.max("arm") - four.arm_means
    np.testing.assert_allclose(four.regret[:, -1], (gaps * four.pulls).sum("arm"), 1e-9)


@pytest.mark.parametrize("convert", [list, tuple, np.array, jnp.array, pd.Series])
def test_ordinary_containers_are_ordinary_input(convert):
    env = jb.Bernoulli(convert([0, 1, 1]))
    ds = bge(jb.Sweep(convert([1, 2])), env, horizon=3e2, runs=np.int64(5), record=convert([1e2]))
    xr.testing.assert_equal(
        ds.sel(c=2, drop=True), bge(2.0, jb.Bernoulli([0.0, 1.0, 1.0]), record=[100])
    )


def test_a_series_names_the_arms_and_later_edits_change_nothing():
    means = pd.Series({"old": 0.1, "new": 0.2, "NA": 0.3})
    env = jb.MaliciousStart(jb.Bernoulli(means))
    means[:] = 0.9
    ds = bge(env=env)
    assert ds.arm_name.values.tolist() == ["old", "new", "NA"]
    assert ds.arm_means.values.tolist() == [0.1, 0.2, 0.3]


class Clicks(jb.Environment):
    means: jax.Array

    def sample(self, arm, key):
        return jax.random.poisson(key, self.means[arm])


class KeepsAKey(jb.Policy):
    def init(self, problem, key):
        return {"key": key, "wins": jnp.ones(problem.arms), "losses": jnp.ones(problem.arms)}

    def select(self, state, now, key):
        kept, used = jax.random.split(state["key"])
        draws = jax.random.beta(used, state["wins"], state["losses"])
        return state | {"key": kept}, jb.Decision(jnp.argmax(draws))

    def update(self, state, decision, reward):
        wins, losses = (state[name].at[decision.arm] for name in ("wins", "losses"))
        return state | {"wins": wins.add(reward), "losses": losses.add(1 - reward)}


def test_users_code_may_use_any_of_jax_random():
    ds = jb.simulate(Always(1), Clicks([1, 4]), horizon=100, runs=100)
    assert abs(ds.reward[:, -1].mean() / 100 - 4) < 4 * 2 / 100
    mine = jb.simulate(KeepsAKey(), ENV, horizon=200, runs=2000, engine="fused").regret[:, -1]
    ours = jb.simulate(jb.Thompson(initial_pulls=0), ENV, horizon=200, runs=2000, seed=1).regret[
        :, -1
    ]
    assert abs(mine.mean() - ours.mean()) < 4 * np.sqrt((mine.var() + ours.var()) / 2000)


def test_auto_falls_back_and_says_why():
    class Transforms(jb.IndexPolicy):
        def index(self, stats, key):
            return abs(jnp.fft.fft(stats.means))

    ds = jb.simulate(Transforms(), ENV, horizon=5, runs=1)
    assert ds.attrs["engine"] == "scan"
    assert "complex" in ds.attrs["engine_reason"]
    with pytest.raises(NotImplementedError, match="complex"):
        jb.simulate(Transforms(), ENV, horizon=5, runs=1, engine="fused")


def test_x64_mode_works():
    with jax.enable_x64(True):
        ds = jb.simulate(
            jb.BoltzmannGumbel(1e-4), jb.Constant([1e6, 1e6 + 0.01]), horizon=100, runs=2
        )
    assert ds.pulls.values.tolist() == [[1, 99]] * 2
    np.testing.assert_allclose(ds.reward[:, -1], 1e8 + 0.99, rtol=1e-14)


UNTOUCHED = """
import sys, jax, numpy as np
before = dict(jax.config.values), np.geterr(), np.random.get_state()[1].tolist()
import jaxbandit as jb
jb.simulate(jb.UCB(), jb.Bernoulli([0.4, 0.5]), horizon=9, runs=2)
after = {k: jax.config.values[k] for k in before[0]}, np.geterr(), np.random.get_state()[1].tolist()
assert before == after
assert np.float32(1e-40) * np.float32(2) > 0, "denormals are being flushed"
assert not {"matplotlib", "optax", "scipy.stats"} & set(sys.modules), "the import got slow"
"""


def test_importing_and_calling_change_no_global_setting():
    subprocess.run([sys.executable, "-c", UNTOUCHED], check=True)
