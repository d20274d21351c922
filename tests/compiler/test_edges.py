"""Every exact primitive gives JAX's bits on edge values. The cases are named by primitive."""

import jax
import jax.extend.random
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.compiler import edges
from tests.compiler.edges import SLOW, WIDTHS, combinations, differences, edge_values, precision
from tests.compiler.harness import assert_matches_vmap, cpu_targets, fused


def unary(*names):
    return {name: lambda a, b, name=name: getattr(lax, name)(a) for name in names}


def binary(*names):
    """Also with a constant on either side, for which other code is written."""

    def case(op):
        return lambda a, b: (op(a, b), op(a, a.dtype.type(1)), op(a.dtype.type(7), b))

    return {name: case(getattr(lax, name)) for name in names}


def converted(a, b):
    types = bool, np.int8, np.uint8, np.int32, np.uint32, np.float32, int, float
    return [a.astype(to) for to in types]


def next_bits(a, b):
    """As an integer, so that the comparison sees denormal results."""
    return lax.nextafter(a, b).view(f"int{8 * a.itemsize}") * ((a == a) & (b == b))


NUMBERS = {
    **binary("add", "sub", "mul", "div", "rem", "eq", "ne", "lt", "le", "gt", "ge"),
    **unary("neg", "sign", "square"),
    "abs": lambda a, b: jnp.abs(a),
    "max": lambda a, b: [jnp.maximum(a, other) for other in (b, 0, 1)],
    "min": lambda a, b: [jnp.minimum(other, a) for other in (b, 0, 1)],
    "clamp": lambda a, b: (lax.clamp(b, a, a.dtype.type(2)), jnp.clip(a, 1, 5) + b),
    "integer_pow": lambda a, b: (a**0, a**1, a**2, a**3),
    "select_n": lambda a, b: (lax.select_n((a > b) + (a > 0) * np.int32(1), a, b, -a), a // b),
    "convert_element_type": converted,
    "bitcast_convert_type": lambda a, b: lax.bitcast_convert_type(a, f"uint{8 * a.itemsize}"),
    "lt_to": lambda a, b: jnp.searchsorted(a[None], b, side="right"),
    "le_to": lambda a, b: jnp.searchsorted(a[None], b),
}
FLOATS = {
    **unary("floor", "ceil", "is_finite"),
    "round": lambda a, b: (lax.round(a), jnp.round(a), lax.round(a - 0.25), lax.round(-a * 0.5)),
    "nextafter": lambda a, b: next_bits(jnp.where(abs(a) < 2e-38, jnp.copysign(0, a), a), b),
    "add_any": lambda a, b: jax.grad(lambda x: x * a + x * b)(a),
    "one_minus_square": lambda a, b: jax.grad(jnp.arctanh)(jnp.sign(a)),
    "polynomial": lambda a, b: jnp.polyval(jnp.stack([jnp.sign(b), 2]), a),
    "constants": lambda a, b: (
        *(op(a, c) for op in (jnp.maximum, jnp.minimum) for c in (-0.0, np.nan, np.inf)),
        *(a**-1, a % b),
    ),
}
INTEGERS = {
    **binary("mulhi", "shift_left", "shift_right_logical", "shift_right_arithmetic"),
    **unary("clz", "population_count"),
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "not": lambda a, b: ~a,
    "constants": lambda a, b: (a // 0, a % 0, a << 40, a % b),
}


def scattered(method):
    """Updates that collide, and indices out of range."""
    return lambda x, i: getattr(x.at[jnp.stack([i, i, 1 - i])], method)(x[-3:])


MOVES = {
    "broadcast_in_dim": lambda x, i: jnp.broadcast_to(x, (2, len(x))),
    "reshape": lambda x, i: x[:4].reshape(2, 2),
    "squeeze": lambda x, i: x[None].squeeze(),
    "transpose": lambda x, i: x[:4].reshape(2, 2).T,
    "rev": lambda x, i: x[::-1],
    "slice": lambda x, i: x[1::2],
    "pad": lambda x, i: lax.pad(x, x[0], [(-1, 2, 1)]),
    "tile": lambda x, i: jnp.tile(x, 2),
    "concatenate": lambda x, i: jnp.concatenate([x, x[:0], x[:1]]),
    "stack": lambda x, i: jnp.stack([x, x[::-1]], 1),
    "split": lambda x, i: jnp.split(x, [0, 2]),
    "unstack": lambda x, i: jnp.unstack(x[:2]),
    "iota": lambda x, i: lax.iota(x.dtype, 300),
    "empty": lambda x, i: lax.empty((2,), x.dtype).at[:].set(x[:2]),
    "gather": lambda x, i: (x[i[None]], x.at[i[None]].get(mode="fill")),
    "dynamic_slice": lambda x, i: lax.dynamic_slice(x, (i,), (2,)),
    "dynamic_update_slice": lambda x, i: lax.dynamic_update_slice(x, x[:2], (i,)),
    "scatter": lambda x, i: x.at[i].set(x[0]),
    "cond": lambda x, i: lax.switch(i, [lambda: x, lambda: x[::-1]]),
    "while": lambda x, i: lax.while_loop(
        lambda y: y[0] < 2, lambda y: (y[0] + 1, -y[1]), (i % 4, x)
    ),
    "scan": lambda x, i: lax.scan(lambda last, new: (new, last), x[0], x),
}
REDUCTIONS = {
    **{f"scatter-{name}": scattered(name) for name in ("add", "max", "min")},
    "scatter-sub": scattered("subtract"),
    "scatter-mul": scattered("multiply"),
    "reduce_max": lambda x, i: jnp.where(x.max() == 0, 7, x.max()),  # zeros have a test below
    "reduce_min": lambda x, i: jnp.where(x.min() == 0, 7, x.min()),
    "reduce_sum": lambda x, i: x.sum(),
    "reduce_prod": lambda x, i: x.prod(),
    "reduce_and": lambda x, i: (x == 0).all(),
    "reduce_or": lambda x, i: (x > 0).any(),
    "reduce_xor": lambda x, i: lax.reduce_xor(x > 0, (0,)),
    "argmax": lambda x, i: x.argmax(),
    "argmin": lambda x, i: x.argmin(),
    **{
        name: lambda x, i, name=name: [getattr(lax, name)(x, reverse=r) for r in (False, True)]
        for name in ("cummax", "cummin", "cumsum", "cumprod")
    },
    "dot_general": lambda x, i: x @ x[::-1],
    "sort": lambda x, i: (jnp.sort(x), jnp.argsort(x, descending=True)),
    "top_k": lambda x, i: lax.top_k(x, 3),
}
THREEFRY = jax.extend.random.threefry_prng_impl
WORDS = {
    "threefry2x32": lambda a, b: jax.extend.random.threefry2x32_p.bind(a, b, b, a),
    "iota_2x32_shape": lambda a, b: THREEFRY.random_bits(jnp.stack([a, b]), 32, (3,)),
}
EXACT = [NUMBERS, FLOATS, INTEGERS, MOVES, REDUCTIONS, WORDS]


@pytest.mark.parametrize("target", edges.each_target())
@pytest.mark.parametrize("dtype", WIDTHS)
def test_float_operations(dtype, target):
    with precision(dtype):
        arguments = combinations(edge_values(dtype, target), 2)
        on_cpu = {"from a denormal": next_bits} if target in cpu_targets() else {}
        assert differences(NUMBERS | FLOATS | on_cpu, arguments, target) == {}


@pytest.mark.parametrize("target", edges.each_target())
@pytest.mark.parametrize(
    "dtype",
    [np.int32]
    + [pytest.param(dtype, marks=SLOW) for dtype in (np.uint32, np.int8, np.int64, np.uint64)],
)
def test_integer_operations(dtype, target):
    cases = NUMBERS | INTEGERS | (WORDS if dtype == np.uint32 else {})
    with precision(dtype):
        assert differences(cases, combinations(edge_values(dtype), 2), target) == {}


@pytest.mark.parametrize("target", edges.each_target())
@pytest.mark.parametrize(
    ("dtype", "length"),
    [(np.float32, 5)]
    + [pytest.param(*x, marks=SLOW) for x in [(np.float32, 41), (np.float64, 41), (np.int32, 5)]],
)
def test_array_operations(dtype, length, target):
    rows = edges.tied_rows(dtype, length, target)
    indices = np.resize(edge_values(np.int32)[:-1], len(rows))
    with precision(dtype):
        assert differences(MOVES | REDUCTIONS, [rows, indices], target) == {}


@pytest.mark.parametrize("target", edges.each_target())
@pytest.mark.parametrize("length", [5, 41])
def test_the_extremes_of_a_row_rank_minus_zero_below_zero(length, target):
    """As JAX's running extremes do. Its `max` of both zeros depends on the array's shape."""
    rows = edges.tied_rows(np.float32, length)
    results = fused(lambda x: (x.max(), x.min()), rows, target=target)
    for got, running in zip(results, (lax.cummax, lax.cummin), strict=True):
        assert edges.agree(got, np.asarray(running(rows, 1))[:, -1]).all()


@pytest.mark.parametrize("dtype", WIDTHS)
def test_remainders_are_exact_for_any_ratio(dtype):
    rng, reach = np.random.default_rng(0), np.finfo(dtype).maxexp - 60
    a, b = np.ldexp(rng.uniform(-1, 1, (2, 512)), rng.integers(-reach, reach, (2, 512))).astype(
        dtype
    )
    with precision(dtype):
        assert differences({"rem": lax.rem}, [a, b], edges.each_target()[0]) == {}


def test_the_comparison_sees_the_sign_of_zero():
    assert list(edges.agree(np.float32([0, np.nan, 1]), np.float32([-0.0, np.nan, 1]))) == [0, 1, 1]


@pytest.mark.parametrize("dtype", [np.uint32, pytest.param(np.int32, marks=SLOW)])
def test_quotients_are_exact_on_either_side_of_a_multiple(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    divisors = rng.integers(info.min, info.max, 30_000) >> rng.integers(0, 32, 30_000) | 1
    multiples = rng.integers(info.min, info.max, 30_000) // divisors * divisors
    numbers = (multiples + rng.integers(-1, 2, 30_000)).astype(dtype)
    assert_matches_vmap(
        lambda a, b: (lax.div(a, b), lax.rem(a, b)), numbers, divisors.astype(dtype)
    )
