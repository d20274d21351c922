"""Each array primitive, on arrays that fit in registers and on ones that do not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import lax

from jaxbandit.compiler import Unsupported, cpu, cuda, module, targets
from jaxbandit.random.generator import POLICY
from tests.compiler.harness import LANES, assert_matches_vmap, fused, graph_of, runnable_targets


def rearranging(x, table, i, j):
    n = len(x)
    return (
        *(x[::-1], x[1::2], table.T, table.reshape(n, 3), jnp.tile(x, 2), jnp.pad(x, (2, 1))),
        *(jnp.concatenate([x, x[:2] + 1, x * 2]), jnp.stack([x, -x], 1), jnp.split(table, 3)),
        *(lax.pad(x, 7.0, [(-1, 2, 1)]), lax.reshape(table, (3 * n,), (1, 0)), jnp.roll(x, i)),
        *(jnp.arange(n) * j, x[:0], (table + x)[1], tuple(table), jnp.diag(x[:3])),
    )


def reducing(x, table, i, j):
    square = jnp.outer(table[0], table[1])
    return (
        *(x.sum(), x.max(), x.min(), x.argmax(), x.argmin(), (x > 0).any(), (x > 0).all()),
        *(table.sum(0), table.max(1), table.sum(), table.argmax(1), x[:3].prod(), x[:0].sum()),
        *(jnp.cumsum(x), lax.cumsum(table, 1, reverse=True), lax.cummax(table, 0)),
        *(jnp.cumsum(x > 0), jnp.cumsum(x > 0)[i], (x > 0).sum(), jnp.outer(x[:5], x) @ square),
        (square[:7] @ jnp.outer(table[2], table[0])).T,
        *(x @ x, table @ x, table @ table.T, jnp.einsum("ab,ab->a", table, table)),
        *(jnp.sort(x), jnp.argsort(x), jnp.sort(table, 0), jnp.polyval(table[:, 0], x[:2])),
        *(lax.top_k(jnp.nan_to_num(x) + 0.5, 3), jnp.searchsorted(jnp.arange(len(x)), x[0])),
    )


def reading(x, table, i, j):
    both = jnp.stack([i, j])
    return (
        *(x[i], table[j], table[:, i], table[j, i], x[both], table[both, both], (x * 2)[i]),
        *(x.at[i].get(mode="fill"), x.at[both].get(mode="fill", fill_value=9), (x > 0)[i]),
        *(lax.dynamic_slice(x, (i,), (2,)), jnp.take_along_axis(table, jnp.full((3, 1), i), 1)),
        *(x[i.astype(np.uint8)], jnp.arange(100.0)[i], jnp.asarray(np.arange(500) % 7)[i]),
    )


def writing(x, table, i, j):
    both = jnp.stack([i, j])
    return (
        *(x.at[i].set(5), x.at[i].add(1), x.at[both].add(x[:2]), x.at[i].max(0), x.at[i].mul(2)),
        *(x.at[i].set(1, mode="clip"), table.at[j].set(x), table.at[:, i].add(x[:3]), x),
        *(table.at[j, i].min(0), lax.dynamic_update_slice(x, x[:2] + 1, (i,)), x.at[1].set(x[0])),
        *(jnp.zeros(3).at[jnp.arange(len(x)) % 4].add(x), (x > 0).at[i].set(True)),
    )


def rewriting(x, table, i, j):
    """Rows replaced by functions of themselves, which may be done in place, and of others."""

    def own(_, pair):
        a, b = pair
        return a.at[j].set(a[j] - b[j]), b.at[j].set(a[j] + 2 * b[j])

    def crossed(_, pair):
        a, b = pair
        return a.at[j].set(a[j][::-1] + b[i]), b.at[1].set(a[1] + b[1, 0])

    def shifted(_, pair):
        a, b = pair
        return lax.dynamic_update_slice(a, a[:1, :-1] + b[:1, 1:], (0, 1)), b

    return [lax.fori_loop(0, 2, turn, (table, table * 2)) for turn in (own, crossed, shifted)]


def controlling(x, table, i, j):
    def swap(carry, row):
        a, b = carry
        return (b.at[i].add(1), a + row), a[j]

    def count_down(carry):
        steps, y = carry
        return steps - 1, lax.cond(steps % 2 == 0, lambda: y.at[steps].add(y[0]), lambda: y)

    return (
        lax.scan(swap, (x, x), table),
        lax.scan(swap, (x, -x), table, reverse=True),
        lax.while_loop(lambda carry: carry[0] > 0, count_down, (i % 7, x)),
        lax.switch(j, [lambda: (x, x[::-1]), lambda: (x + 1, x), lambda: (x.at[i].set(0), x)]),
        jax.vmap(lambda end: lax.while_loop(lambda k: k < end, lambda k: k + 2, 0.0))(table[0]),
        lax.fori_loop(0, j % 4, lambda k, y: jnp.roll(y, 1) + k, x),
        jax.grad(lambda y: (table @ jax.nn.relu(y))[1])(jnp.nan_to_num(x, posinf=1, neginf=1)),
    )


def arguments(length):
    """Small whole numbers, whose sums are exact in any order, and indices far out of range."""
    rng = np.random.default_rng(0)
    x = rng.integers(-4, 5, (LANES, length)).astype(np.float32)
    x[:3, 1], x[1, 3] = (np.nan, np.inf, -np.inf), np.nan
    table = rng.integers(-4, 5, (LANES, 3, length)).astype(np.float32)
    i, j = rng.integers(-length - 2, length + 3, LANES), rng.integers(-4, 5, LANES)
    i[-4:], j[-5:-3] = (2**31 - 1, -(2**31), length, -length - 1), (-(2**31), 2**31 - 1)
    return x, table, i.astype(np.int32), j.astype(np.int32)


FAMILIES = [rearranging, reducing, reading, writing, rewriting, controlling]


@pytest.mark.parametrize("length", [5, 41])
@pytest.mark.parametrize("function", FAMILIES)
def test_matches_vmap(function, length):
    assert_matches_vmap(function, *arguments(length))


@pytest.mark.parametrize("function", FAMILIES)
def test_matches_vmap_on_rows_of_one_vector(function):
    assert_matches_vmap(function, *arguments(11), on=["rows"])


@pytest.mark.parametrize("batched", [[False, False, True, False], [True, False, False, False]])
@pytest.mark.parametrize("function", [reading, writing, controlling])
def test_matches_vmap_with_arguments_shared_by_the_lanes(function, batched):
    given = [x if b else np.asarray(x[7]) for x, b in zip(arguments(41), batched, strict=True)]
    assert_matches_vmap(function, *given, batched=batched, on=list(runnable_targets())[:1])


@pytest.mark.parametrize(
    "target",
    [
        targets.for_cpu("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma"),
        targets.for_cpu("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512f"),
        targets.for_cpu("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"),
        targets.for_gpu(75),
    ],
    ids=lambda target: target.processor,
)
def test_compiles_for_other_processors(target):
    def function(x, table, i, j):
        return controlling(x, table, i, j), jnp.exp(jnp.log(x))

    graph = graph_of(function, arguments(41), [True] * 4)
    optimized, machine = module.optimize(module.write(graph, target))
    register = {"haswell": "ymm", "skylake-avx512": "zmm", "neoverse-n1": ".4s", "sm_75": "%tid.x"}
    assert register[target.processor] in machine.emit_assembly(optimized)


@pytest.mark.parametrize("make_key", [jax.random.key, lambda seed: POLICY.key(1, seed, 2)])
def test_random_bits_are_those_of_jax(make_key):
    def function(seed):
        first, second = jax.random.split(make_key(seed))
        keys = jax.random.split(jax.random.fold_in(second, seed), 3)
        chained = lax.fori_loop(0, seed % 3, lambda _, key: jax.random.split(key)[0], first)
        return (
            *(jax.random.bits(first, (size,)) for size in (1, 7, 70)),
            jax.vmap(jax.random.uniform)(keys),
            jax.random.randint(keys[seed % 3], (), 0, 10),
            jax.random.permutation(first, 4),
            jax.random.key_data(chained),
        )

    assert_matches_vmap(function, np.arange(LANES, dtype=np.int32), on=list(runnable_targets())[:1])


@pytest.mark.parametrize("shape", [0.3, 1.0, 40.0, 1e6])
def test_jax_random_gamma_has_its_distribution(shape):
    def function(run, shape):
        return jax.random.gamma(POLICY.key(0, run, 1), shape, (2,))

    runs = np.arange(2**15, dtype=np.uint32)
    (draws,) = fused(function, runs, np.array(shape, np.float32), batched=[True, False])
    assert scipy.stats.kstest(draws.ravel(), scipy.stats.gamma(shape).cdf).pvalue > 1e-4
    wrong = scipy.stats.gamma(shape + 0.05 * shape**0.5)
    assert scipy.stats.kstest(draws.ravel(), wrong.cdf).pvalue < 1e-4


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: jnp.linalg.eigvals(jnp.diag(x)).real, "complex"),
        (lambda x: x.astype(jnp.bfloat16) * 2, "bfloat16"),
        (lambda x: jax.debug.print("{}", x), "debug"),
        (lambda x: x.at[0].apply(jnp.sin), "scatter"),
    ],
)
def test_what_is_not_covered_is_named(function, named):
    with pytest.raises(Unsupported, match=named):
        fused(function, np.ones((LANES, 3), np.float32))


def test_arguments_of_another_shape_never_reach_native_code():
    x = np.ones((LANES, 3), np.float32)
    kernel = cpu.CpuKernel(graph_of(jnp.sum, [x], [True]))
    with pytest.raises(ValueError, match="Expected float32"):
        kernel(LANES, [x.T[:2]])


def test_ptx_is_made_without_a_gpu():
    graph = graph_of(jnp.exp, [np.ones(LANES, np.float32)], [True])
    ptx = cuda.CudaKernel(graph, 75).ptx
    assert f".entry {module.ENTRY}" in ptx
    assert "ex2.approx" in ptx
