"""Keeping each of XLA's factorisations on one thread, as the other cores have blocks of their own.

SciPy's BLAS would wake a thread on every core for even a small matrix, which takes several times
as long as the arithmetic. And jaxlib splits a large batch of matrices over XLA's threads and waits
for them, which never ends if all of those are waiting too.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import threadpoolctl
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxbandit.engines import cost
from jaxbandit.engines.jaxprs import map_equations
from jaxbandit.engines.program import Program, to_jaxpr
from jaxbandit.engines.scan.rewriting import bind

_WORTH_THREADS = 10**8  # multiply-adds in a round
# jaxlib leaves a batch whole below 200,000 operations. None of its kernels takes 100 n³ a matrix.
_MOST_UNSPLIT = 200_000 // 100

_lock, _limit, _callers = threading.Lock(), contextlib.ExitStack(), 0


def in_small_batches(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with a loop in place of each batch of matrices that jaxlib might split."""

    def changed(*arguments: Any) -> Any:
        jaxpr, result = to_jaxpr(function, *arguments)
        flat = jaxpr_as_fun(map_equations(jaxpr, _looped))(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(result), flat)

    return changed


def _looped(equation: Any) -> Any:
    if equation.primitive.name not in cost.LAPACK:
        return equation
    forms = [atom.aval for atom in equation.invars]
    batch = forms[0].shape[:-2]
    side = max(extent for form in forms for extent in form.shape[len(batch) :])
    most = max(_MOST_UNSPLIT // max(side, 1) ** 3, 1)
    if math.prod(batch) <= most:
        return equation

    def loop(*operands: Array) -> Any:
        flat = [x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in operands]
        results = lax.map(lambda one: bind(equation, *one), flat, batch_size=most)
        return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), results)

    (call,) = jax.make_jaxpr(jax.jit(loop))(*forms).eqns
    return call.replace(invars=equation.invars, outvars=equation.outvars)


def wants_one_thread(program: Program) -> bool:
    return 0 < cost.work(program.step).factorisations < _WORTH_THREADS


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the first caller sets it and the last lifts it."""
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()


@functools.cache
def _libraries() -> threadpoolctl.ThreadpoolController:
    """Found at the first call, by which time compiling a factorisation has loaded SciPy's."""
    return threadpoolctl.ThreadpoolController()
