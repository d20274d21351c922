"""The layouts give the same bits, and each is chosen where it should be."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxbandit as jb
from jaxbandit.compiler import cpu
from tests.compiler.harness import LANES, fused, graph_of


def rounding(table, x, y):
    """Reductions along and across rows, of terms that are cheap and that are not."""
    costly = jnp.exp(jnp.sin(table))
    return (
        *(x.sum(), x @ x, jnp.tanh(x).sum(), (1 + x / 9).prod(), jnp.cumsum(x), table.sum()),
        *(table.sum(0), table.sum(1), costly.sum(1), jnp.cos(table).sum(0), jnp.cumsum(table, 0)),
        *(table @ x, y @ table, table.T @ y, table @ table.T, table.argmax(1), table.min(1)),
        *(table.T @ table, (table.T @ jnp.abs(table)).T, jnp.cumsum(x > 0), (y > 0).sum()),
    )


def given(rows, columns):
    rng = np.random.default_rng(0)
    shapes = (rows, columns), (columns,), (rows,)
    return [rng.standard_normal((LANES, *shape), np.float32) for shape in shapes]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(("rows", "columns"), [(19, 37), slow(7, 10), slow(35, 16), slow(3, 29)])
def test_both_layouts_round_alike(rows, columns):
    arguments = given(rows, columns)
    interleaved, rowwise = (fused(rounding, *arguments, target=t) for t in ("host", "rows"))
    for number, (one, other) in enumerate(zip(interleaved, rowwise, strict=True)):
        np.testing.assert_array_equal(one, other, f"result {number}", strict=True)
    in_order = np.cumsum(arguments[1], axis=1)[:, -1]
    np.testing.assert_allclose(rowwise[0], in_order, atol=1e-4)
    assert (rowwise[0] != in_order).any(), "these numbers would not show another order"


def layout(function, shape, lanes):
    def rounds(x):
        return lax.fori_loop(0, 9, lambda _, x: lax.fori_loop(0, 9, function, x), x)

    graph = graph_of(rounds, [np.ones((1, *shape), np.float32)], [True])
    return "rowwise" if cpu.CpuKernel(graph).best_target(lanes).rowwise else "interleaved"


def test_few_lanes_and_heavy_rounds_go_by_rows():
    def normalise(_, x):
        return x / x.sum()

    assert layout(normalise, (40,), lanes=1) == "rowwise"
    assert layout(normalise, (40,), lanes=512) == "interleaved"
    assert layout(normalise, (300, 300), lanes=512) == "rowwise"
    assert layout(lambda t, x: x.at[t].add(1), (90_000,), lanes=512) == "interleaved"


def test_a_run_is_the_same_alone_and_among_many():
    study = jb.BoltzmannGumbel(), jb.Gaussian(np.linspace(0, 1, 10))
    alone, many = (
        jb.simulate(*study, horizon=300, runs=runs, track="reward", engine="fused", device="cpu")
        for runs in (1, 256)
    )
    np.testing.assert_array_equal(alone.reward[0], many.reward[0])


@pytest.mark.parametrize("shape", [(2, 2), slow((3, 32)), slow((2, 2, 7)), slow((20,))])
def test_flags_times_powers_of_two_are_their_bits(shape):
    numbers = np.random.default_rng(0).standard_normal((LANES, *shape), np.float32)
    places = 2 ** np.arange(shape[-1], dtype=np.uint32)
    for weights in places, places + 1:
        (words,) = fused(lambda x, w=weights: (x > 0).astype(np.uint32) @ w, numbers, target="rows")
        np.testing.assert_array_equal(words, (numbers > 0) @ weights)
