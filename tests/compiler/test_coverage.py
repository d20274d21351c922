"""Every covered primitive has an edge test and a line in the manual, whose limits are true."""

import re

import jax
import jax.numpy as jnp
import jax.scipy.special as special
import jax.scipy.stats as stats
import numpy as np
import pytest
from jax import lax

from jaxbandit.compiler import Unsupported, expansions
from jaxbandit.compiler.rules import elementwise, indexing, rearranging, reductions
from tests.compiler import test_edges, test_functions, test_linalg, test_orthogonal
from tests.compiler.edges import SLOW, each_target
from tests.compiler.functions import FUNCTIONS
from tests.compiler.harness import LANES, assert_matches_vmap, fused
from tests.compiler.test_functions import LIMITS, MANUAL

MATRICES = test_linalg.EDGES | test_orthogonal.EDGES
TABLES = [module.RULES for module in (elementwise, indexing, rearranging, reductions, expansions)]
COVERED = {"cond", "while"}.union(*TABLES, elementwise.CONVERSIONS, indexing.WRITES)
COVERED -= {
    "mapped_while",
    "multiply_add",
}  # the compiler's own, made from `while`, `mul` and `add`


def test_every_primitive_has_an_edge_test():
    tables = *test_edges.EXACT, FUNCTIONS, test_functions.ROUNDED_SUMS, MATRICES
    assert COVERED - set().union(*tables) == {"random_gamma"}  # that is in test_samplers.py


@SLOW
def test_each_edge_case_uses_the_primitive_that_names_it():
    number, word, row = np.float32(1), np.uint32(1), np.ones(12, np.float32)
    calls = {name: f.call for name, f in FUNCTIONS.items()}
    missing = set()
    for table, arguments in [
        (test_edges.NUMBERS | test_edges.FLOATS, [number, number]),
        (test_edges.INTEGERS | test_edges.WORDS, [word, word]),
        (test_edges.MOVES | test_edges.REDUCTIONS, [row, np.int32(1)]),
        (test_functions.ROUNDED_SUMS, [row]),
        (MATRICES, [np.eye(4, dtype=np.float32)]),
        *(({n: calls[n]}, [number] * len(FUNCTIONS[n].points(np.finfo("f")))) for n in calls),
    ]:
        for name in table.keys() & COVERED:
            if not re.search(
                rf"= {name}\b", str(jax.jit(table[name]).trace(*arguments).lojax.jaxpr)
            ):
                missing.add(name)
    assert missing <= {"log2", "one_minus_square", "polynomial"}  # in newer JAX


def test_the_manual_lists_every_primitive_and_no_other():
    assert COVERED - set(re.findall(r"`([\w-]+)`", MANUAL)) == set()
    exact = re.findall(r"^\|.*\|$", MANUAL.partition("## Functions")[0], re.M)
    assert set(re.findall(r"`([\w-]+)`", "".join(exact))) <= COVERED
    assert LIMITS.keys() == FUNCTIONS.keys() <= COVERED


NOT_COVERED = {
    "jnp.linalg.eig": lambda x: abs(jnp.linalg.eig(jnp.diag(x))[0]),
    "pivoting=True": lambda x: jax.scipy.linalg.qr(jnp.diag(x), pivoting=True),
    "jnp.fft.rfft": lambda x: abs(jnp.fft.rfft(x)),
    "lax.reduce_window": lambda x: lax.reduce_window(x, 0.0, lax.add, (2,), (1,), "VALID"),
    "jax.debug.print": lambda x: jax.debug.print("{}", x),
    "jax.pure_callback": lambda x: jax.pure_callback(np.sin, x, x),
    "x.at[i].apply(f)": lambda x: x.at[0].apply(jnp.sin),
    "gammainc": jax.grad(lambda a: special.gammainc(a, 1.0).sum()),
}


@pytest.mark.parametrize("name", NOT_COVERED)
def test_what_the_manual_leaves_out_is_refused(name):
    assert f"`{name}`" in MANUAL
    with pytest.raises(Unsupported):
        fused(NOT_COVERED[name], np.ones((LANES, 3), np.float32))


@SLOW
def test_lines_of_ordinary_mathematics():
    def function(p):
        return (
            *(jnp.median(p), jnp.quantile(p, 0.9), jnp.interp(0.3, jnp.sort(p), p), jnp.cov(p)),
            *(jnp.searchsorted(jnp.sort(p), 0.5), jnp.histogram(p, 3), jnp.unique(p, size=2)),
            *(special.ndtri(p), special.log_ndtr(-9 * p), special.betaln(p, 2), special.i0(p)),
            *(stats.beta.cdf(p, 3, 4), stats.gamma.sf(p, 2), stats.t.logpdf(p, 3)),
            *(stats.poisson.cdf(1, p), jax.nn.gelu(p), jax.nn.log_softmax(p)),
            jax.grad(lambda p: stats.dirichlet.logpdf(jnp.full(5, 0.2), p))(p),
        )

    p = np.random.default_rng(0).uniform(0.05, 0.95, (LANES, 5)).astype(np.float32)
    assert_matches_vmap(function, p, on=each_target()[:1], rtol=1e-4, atol=1e-5)
