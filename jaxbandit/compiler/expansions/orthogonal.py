"""QR factors, eigenvalues and singular values, by Householder reflections and the QR algorithm.

Vectors are held as rows, so that every step runs along memory. See Golub and Van Loan, Matrix
Computations, sections 5.2, 8.3 and 8.6.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.compiler.expansions import qr_algorithm
from jaxbandit.compiler.expansions.loops import over_batch, read, repeat, write
from jaxbandit.compiler.graph import Unsupported


def qr(a: Array, *, full_matrices: bool, pivoting: bool, use_magma: Any) -> tuple[Array, Array]:
    """The factors have LAPACK's signs."""
    if pivoting:
        raise Unsupported("`qr` with pivoting")
    *batch, height, width = a.shape
    kept = height if full_matrices else min(height, width)
    if not a.size:
        q = jnp.broadcast_to(jnp.eye(height, kept, dtype=a.dtype), (*batch, height, kept))
        return q, jnp.zeros((*batch, kept, width), a.dtype)

    def eliminate(j: Array, state: Any) -> Any:
        columns, normals = state
        normal = _normal(read(columns, j, 0, size=height), j)
        return _reflected(columns, normal), write(normals, normal, j, 0)

    def factor(a: Array) -> tuple[Array, Array]:
        start = a.T, jnp.zeros_like(a.T[:height])
        columns, normals = repeat(0, min(height, width), eliminate, start)
        return _product(normals, kept).T, jnp.triu(columns.T[:kept])

    return over_batch(factor, 2, a)


def eigh(
    a: Array, *, lower: bool, sort_eigenvalues: bool, subset_by_index: Any, algorithm: Any
) -> tuple[Array, Array]:
    """The eigenvectors, as columns, and the eigenvalues in rising order."""
    _require_all("eigh", subset_by_index, a)
    size = a.shape[-1]

    def eliminate(j: Array, state: Any) -> Any:
        a, normals = state
        normal = _normal(read(a, j, 0, size=size), j + 1)
        image = normal @ a
        image -= 0.5 * (image @ normal) * normal
        a -= jnp.outer(normal, image) + jnp.outer(image, normal)
        return a, write(normals, normal, j, 0)

    def decompose(a: Array) -> tuple[Array, Array]:
        a = jnp.where(jnp.tri(size, dtype=bool) == lower, a, a.T)
        scale = _scale(a)
        band, normals = repeat(0, size - 2, eliminate, (a / scale, jnp.zeros_like(a)))
        values, (vectors,) = qr_algorithm.of_tridiagonal(band, [_product(normals, size)])
        order = jnp.argsort(values)
        return vectors[order].T, values[order] * scale

    return over_batch(decompose, 2, a) if a.size else (a, a.sum(-1))


def svd(
    a: Array, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any, algorithm: Any
) -> list[Array]:
    """The singular values in falling order and, if wanted, U and Vᵀ."""
    _require_all("svd", subset_by_index, a)
    if a.shape[-2] < a.shape[-1]:
        options = {"subset_by_index": None, "algorithm": None}
        values, *bases = svd(a.mT, full_matrices=full_matrices, compute_uv=compute_uv, **options)
        return [values, *(basis.mT for basis in reversed(bases))]
    height, width = a.shape[-2:]

    def eliminate(j: Array, state: Any) -> Any:
        columns, lefts, rights = state
        left = _normal(read(columns, j, 0, size=height), j)
        columns = _reflected(columns, left)
        right = _normal(lax.dynamic_index_in_dim(columns, j, 1, keepdims=False), j + 1)
        columns -= jnp.outer(right, right @ columns)
        return columns, write(lefts, left, j, 0), write(rights, right, j, 0)

    def decompose(a: Array) -> list[Array]:
        scale = _scale(a)
        start = a.T / scale, jnp.zeros_like(a.T), jnp.zeros_like(a[:width])
        band, lefts, rights = repeat(0, width, eliminate, start)
        bases = [_product(rights, width), _product(lefts, height if full_matrices else width)]
        values, bases = qr_algorithm.of_bidiagonal(band.T, bases if compute_uv else [])
        order = jnp.argsort(-abs(values))
        if compute_uv:
            vt, ut = jnp.where(values[:, None] < 0, -bases[0], bases[0]), bases[1]
            bases = [jnp.concatenate([ut[order], ut[width:]]).T, vt[order]]
        return [abs(values)[order] * scale, *bases]

    if a.size:
        return over_batch(decompose, 2, a)
    u, _ = qr(a, full_matrices=full_matrices, pivoting=False, use_magma=None)
    return [a.sum(-2), u, a[..., :width, :]] if compute_uv else [a.sum(-2)]


def _normal(x: Array, at: Array) -> Array:
    """The v for which I − vvᵀ makes `x` zero after position `at`, and leaves it alone before."""
    positions = lax.iota(np.int32, len(x))
    pivot, rest = read(x, at), jnp.where(positions > at, x, 0)
    largest = abs(rest).max()
    _, inverse = qr_algorithm.power_of_two(jnp.maximum(largest, abs(pivot)))
    pivot, rest = pivot * inverse, rest * inverse
    norm = jnp.sqrt(rest @ rest + pivot * pivot)
    normal = jnp.where(positions == at, pivot + jnp.copysign(norm, pivot), rest)
    return jnp.where(largest == 0, 0, normal / jnp.sqrt(norm * (norm + abs(pivot))))


def _reflected(rows: Array, normal: Array) -> Array:
    return rows - jnp.outer(rows @ normal, normal)


def _product(normals: Array, count: int) -> Array:
    """The first `count` columns of the product of the reflections, as rows."""
    steps, length = normals.shape

    def reflect(done: Array, rows: Array) -> Array:
        return _reflected(rows, read(normals, steps - 1 - done, 0, size=length))

    return repeat(0, steps, reflect, jnp.eye(count, length, dtype=normals.dtype))


def _scale(a: Array) -> Array:
    """A power of two near the largest element, so that no square overflows. NaN if not finite."""
    largest = abs(a).max()
    return jnp.where(largest < jnp.inf, qr_algorithm.power_of_two(largest)[0], jnp.nan)


def _require_all(name: str, subset: tuple[int, int] | None, a: Array) -> None:
    if subset not in (None, (0, min(a.shape[-2:]))):
        raise Unsupported(f"`{name}` of a subset")


RULES = qr, eigh, svd
