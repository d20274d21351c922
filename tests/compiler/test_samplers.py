"""Every `jax.random` sampler at the edges of its parameters: it returns, and with JAX's draws."""

import faulthandler
import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import random

import jaxbandit as jb
from tests.compiler.edges import SLOW, agree, combinations, each_target, flushed, precision
from tests.compiler.harness import fused

PARAMETERS = [np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, 3, 40, 1e-8, 1e-30, 1e-40, 0.999]
PARAMETERS += [1000, -1000]


def plain(name):
    return lambda key, a, b: getattr(random, name)(key, shape=())


def one(name):
    return lambda key, a, b: getattr(random, name)(key, a)


def two(name):
    return lambda key, a, b: getattr(random, name)(key, a, b)


def pair(a, b):
    return jnp.stack([a, b])


def ending(count, p):
    """JAX's own binomial never returns for an infinite count, or a probability of −0."""
    return jnp.where(jnp.isinf(count), 7, count), jnp.where((p == 0) | jnp.isinf(p), abs(p), p)


SAME_DRAWS = {
    **{name: plain(name) for name in ("bits", "cauchy", "exponential", "gumbel", "laplace")},
    **{name: plain(name) for name in ("logistic", "maxwell", "normal", "rademacher")},
    **{name: one(name) for name in ("bernoulli", "lognormal", "pareto", "poisson", "rayleigh")},
    **{name: two(name) for name in ("double_sided_maxwell", "truncated_normal", "weibull_min")},
    "binomial": lambda key, a, b: random.binomial(key, *ending(a, b)),
    "geometric": lambda key, a, b: random.geometric(key, a).astype(float),
    # For a large mean, JAX's formula cancels to rounding errors.
    "wald": lambda key, a, b: random.wald(key, jnp.where(jnp.isin(abs(a), pair(40, 1000)), 2, a)),
    "uniform": lambda key, a, b: random.uniform(key, minval=a, maxval=b),
    "randint": lambda key, a, b: random.randint(key, (), a.astype(int), b.astype(int)),
    "triangular": lambda key, a, b: random.triangular(key, 0.0, a, b),
    "categorical": lambda key, a, b: [
        random.categorical(key, pair(a, b), shape=(2,), replace=again) for again in (True, False)
    ],
    "choice": lambda key, a, b: [
        random.choice(key, 2, (2,), True, pair(a, b)),
        random.choice(key, 2, (2,), False, jnp.fmax(pair(a, b), 0)),  # NaN would rank by its sign
    ],
    "orthogonal": lambda key, a, b: random.orthogonal(key, 2),
    "permutation": lambda key, a, b: random.permutation(key, pair(a, b)),
    "multinomial": lambda key, a, b: random.multinomial(
        key, ending(a, b)[0], pair(ending(a, b)[1], 0.5)
    ),
    "multivariate_normal": lambda key, a, b: random.multivariate_normal(
        key, pair(a, b), jnp.diag(pair(a, b))
    ),
}
OTHER_DRAWS = {
    **{name: one(name) for name in ("chisquare", "gamma", "generalized_normal", "loggamma", "t")},
    **{name: two(name) for name in ("beta", "f")},
    "dirichlet": lambda key, a, b: random.dirichlet(key, pair(a, b)),
    "ball": lambda key, a, b: random.ball(key, 2),
}


@pytest.fixture(autouse=True)
def _end_a_hang():
    """Native code that never returns would otherwise stall the suite with no traceback."""
    faulthandler.dump_traceback_later(120, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


def draws(sampler, dtype, target):
    def function(seed, a, b):
        return jnp.asarray(sampler(random.key(seed), a, b))

    a, b = combinations(np.array(PARAMETERS, dtype), 2)
    arguments = np.arange(len(a), dtype=np.int32), a, b
    with precision(dtype):
        (got,) = fused(function, *arguments, target=target)
        return got, np.asarray(jax.jit(jax.vmap(function))(*arguments)), np.c_[a, b]


def test_every_sampler_has_a_case():
    parameters = {
        name: list(inspect.signature(function).parameters)
        for name, function in inspect.getmembers(random, inspect.isfunction)
    }
    samplers = {name for name, given in parameters.items() if given[:1] == ["key"] and given[1:]}
    assert samplers - {"split", "fold_in"} == {*SAME_DRAWS, *OTHER_DRAWS}


@SLOW
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, np.float32) for name in SAME_DRAWS]
    + [("binomial", np.float64), ("normal", np.float64)],
)
def test_draws_are_those_of_jax(name, dtype):
    got, wanted, parameters = draws(SAME_DRAWS[name], dtype, each_target()[0])
    wrong = ~agree(got, wanted, 1e-4).reshape(len(got), -1).all(1)
    assert not wrong.any(), (parameters[wrong], got[wrong], wanted[wrong])


@SLOW
@pytest.mark.parametrize("name", OTHER_DRAWS)
def test_gamma_draws_are_degenerate_where_those_of_jax_are(name):
    def kind(x):
        x = flushed(x).reshape(len(x), -1)
        return np.where(np.isfinite(x), 1, x)

    got, wanted, parameters = draws(OTHER_DRAWS[name], np.float32, each_target()[0])
    # For a negative shape JAX returns numbers that mean nothing, and we return NaN.
    refused = np.signbit(parameters).any(1) & np.isnan(kind(got)).all(1)
    wrong = ~agree(kind(got), kind(wanted)).all(1) & ~refused
    assert not wrong.any(), (parameters[wrong], got[wrong], wanted[wrong])


class Resampling(jb.IndexPolicy):
    def index(self, stats, key):
        return random.binomial(key, stats.counts, stats.means)


class MedianWait(jb.IndexPolicy):
    """Minus the median number of pulls until a success, which is −∞ for a mean of 0."""

    def index(self, stats, key):
        return -np.log(0.5) / jnp.log1p(-stats.means)


@pytest.mark.parametrize("policy", [MedianWait(), pytest.param(Resampling(), marks=SLOW)], ids=repr)
def test_an_index_that_meets_minus_zero_avoids_the_arm_that_never_pays(policy):
    env = jb.Bernoulli([0.9, 0])
    result = jb.simulate(policy, env, horizon=1000, runs=32, engine="fused")
    assert result.regret.isel(t=-1).mean() < 3
