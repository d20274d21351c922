"""Rough counts of what a jaxpr does for one run, from which layouts and engines are chosen."""

import math
from typing import Any, NamedTuple

import jax

from jaxbandit.engines.jaxprs import equations, inner_jaxprs

VIEWS = frozenset({"broadcast_in_dim", "reshape", "squeeze"})
FUNCTIONS = frozenset(
    {"cos", "erf", "erf_inv", "exp", "expm1", "log", "log1p", "logistic", "pow", "sin", "tanh"}
)
_FREE = VIEWS | {"convert_element_type", "iota", "random_unwrap", "random_wrap", "slice"}
_INDEXING = "dynamic_slice", "gather"
_FACTORISATIONS = frozenset(
    {"cholesky", "eig", "eigh", "geqrf", "householder_product", "lu", "qr", "schur", "svd"}
)
LAPACK = _FACTORISATIONS | {"geqp3", "hessenberg", "ormqr", "triangular_solve", "tridiagonal"}
_TURNS = {"while": 3, "cond": 1 / 4}  # guesses: a costly branch is seldom the usual one


class Work(NamedTuple):
    """Operations, by how fast each engine does them."""

    elementwise: float = 0  # a function or a random word counts as several
    products: float = 0  # multiply-adds of matrix products and convolutions
    factorisations: float = 0  # multiply-adds of factorisations and solves
    sorting: float = 0  # comparisons

    @property
    def total(self) -> float:
        return sum(self)


def work(*jaxprs: Any, longer_than: int = 0) -> Work:
    """The work of calling each jaxpr once, on arrays `longer_than` so many elements."""
    parts = [_work_of(equation, longer_than) for jaxpr in jaxprs for equation in jaxpr.eqns]
    return Work(*map(sum, zip(*parts, strict=True)))


def largest_bytes(*jaxprs: Any) -> int:
    """The size of the largest array that is worked out, at any depth."""
    results = [x for e in equations(*jaxprs) if e.primitive.name not in VIEWS for x in e.outvars]
    return max((_size(x) * x.aval.dtype.itemsize for x in results if _size(x)), default=0)


def _work_of(equation: Any, longer_than: int) -> Work:
    name, params = equation.primitive.name, equation.params
    if name in _FREE:
        return Work()
    if name == "custom_linear_solve":
        return work(params["jaxprs"].solve, longer_than=longer_than)
    if not name.startswith("scatter") and (inner := inner_jaxprs(equation)):
        turns = params["length"] if name == "scan" else _TURNS.get(name, 1)
        turns = 1 if name == "cond" and len(inner) == 1 else turns
        return Work(*(turns * amount for amount in work(*inner, longer_than=longer_than)))
    given, made = [_size(x) for x in equation.invars], max(map(_size, equation.outvars), default=0)
    if max([made, *given]) <= longer_than:
        return Work()
    shape = equation.invars[0].aval.shape if given and given[0] else ()
    if name == "dot_general":
        (summed, _), _ = params["dimension_numbers"]
        return Work(products=made * math.prod(shape[axis] for axis in summed))
    if name == "conv_general_dilated":
        channels = equation.invars[1].aval.shape[params["dimension_numbers"].rhs_spec[0]]
        return Work(products=made * given[1] / max(channels, 1))
    if name in _FACTORISATIONS and shape:
        return Work(factorisations=given[0] * min(shape[-2:]) / (6 if name == "cholesky" else 3))
    if name == "triangular_solve" and shape:
        return Work(factorisations=given[1] * shape[-1] / 2)
    if name == "sort" and shape:
        return Work(sorting=sum(given) * math.log2(shape[params["dimension"]]))
    if name.startswith("scatter") or name == "dynamic_update_slice":
        return Work(4 * max(given[1:]))
    if name in _INDEXING:
        return Work(4 * made)
    return Work(max([made, *given]) * (10 if name in FUNCTIONS or name == "random_bits" else 1))


def _size(atom: Any) -> int:
    return atom.aval.size if isinstance(atom.aval, jax.core.ShapedArray) else 0
