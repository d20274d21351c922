"""The implicit QR algorithm with Wilkinson's shift, on a matrix whose elements are below 2."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.compiler.expansions.loops import in_memory, read, repeat, write

_MOST_STEPS = 30  # for each row, as in LAPACK; two or three are usual


class Rotation(NamedTuple):
    cosine: Array
    sine: Array

    def __call__(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self.cosine * x + self.sine * y, self.cosine * y - self.sine * x


Corner = tuple[Array, Array, Array]
"""A diagonal element, the one to its right, and the next on the diagonal."""


def of_tridiagonal(band: Array, bases: list[Array]) -> tuple[Array, list[Array]]:
    """The eigenvalues of a symmetric matrix, and the rows of `bases[0]` rotated along with it."""

    def turn(rotation: Rotation, a: Array, b: Array, c: Array) -> tuple[Corner, Rotation]:
        q = (c - a) * rotation.sine + 2 * rotation.cosine * b
        return (a + rotation.sine * q, rotation.cosine * q - b, c - rotation.sine * q), rotation

    return _diagonalize(band, bases, lambda _, *corner: corner, turn)


def of_bidiagonal(band: Array, bases: list[Array]) -> tuple[Array, list[Array]]:
    """The singular values of an upper bidiagonal B, with signs, and the right and left bases."""

    def of_gram(above: Array, a: Array, b: Array, c: Array) -> Corner:
        a = _nonzero(a)
        return a * a + above * above, a * b, c * c + b * b

    def turn(right: Rotation, a: Array, b: Array, c: Array) -> tuple[Corner, Rotation]:
        (a, b), c = right(_nonzero(a), b), _nonzero(c)
        left, a = _givens(a, right.sine * c)
        return (a, *left(b, right.cosine * c)), left

    return _diagonalize(band, bases, of_gram, turn)


def _diagonalize(
    band: Array,
    bases: list[Array],
    symmetric: Callable[..., Corner],
    turn: Callable[..., tuple[Corner, Rotation]],
) -> tuple[Array, list[Array]]:
    """Drive the superdiagonal to zero, from its last element to its first.

    From the element above a corner and the corner, `symmetric` gives that of the symmetric matrix
    whose step is taken. `turn` rotates a corner from the right, and says how it did from the left.
    """
    size, eps = min(band.shape), jnp.finfo(band.dtype).eps
    if size == 1:
        return jnp.diagonal(band), bases
    rows = lax.iota(np.int32, size - 1) + 1

    def block_start(last: Array, diagonal: Array, upper: Array) -> Array:
        """The last row, up to `last`, whose link to the one above is lost in rounding."""
        noise = eps / 2 * (abs(diagonal[: size - 1]) + abs(diagonal[1:size])) + eps**2
        return jnp.where((abs(upper[1:size]) > noise) | (rows > last), 0, rows).max()

    def corner_at(diagonal: Array, upper: Array, k: Array) -> Corner:
        return read(diagonal, k), read(upper, k + 1), read(diagonal, k + 1)

    def step(first: Array, last: Array, diagonal: Array, upper: Array, bases: list[Array]) -> Any:
        above = jnp.where(first < last - 1, read(upper, last - 1), 0)
        shift = _wilkinson(*symmetric(above, *corner_at(diagonal, upper, last - 1)))

        def chase(k: Array, state: Any) -> Any:
            diagonal, upper, bases, above, bulge = state
            corner, following = corner_at(diagonal, upper, k), read(upper, k + 2)
            own, beside, _ = symmetric(0, *corner)
            right, length = _givens(
                jnp.where(k == first, own - shift, above), jnp.where(k == first, beside, bulge)
            )
            (a, b, c), left = turn(right, *corner)
            diagonal = write(write(diagonal, a, k), c, k + 1)
            upper = write(write(upper, jnp.where(k == first, 0, length), k), b, k + 1)
            upper = write(upper, left.cosine * following, k + 2)
            bases = [_rotated(*pair, k) for pair in zip(bases, (right, left), strict=False)]
            return diagonal, upper, bases, b, left.sine * following

        def from_first(k: Array, state: Any) -> Any:
            """Every lane counts from 0, so that all read the same positions."""
            return lax.cond(k < first, lambda: state, lambda: chase(k, state))

        return repeat(0, last, from_first, (diagonal, upper, bases, shift, shift))[:3]

    def deflate(found: Array, state: Any) -> Any:
        last = size - 1 - found

        def iterate(carry: Any) -> Any:
            first, steps, state = carry
            state = step(first, last, *state)
            return block_start(last, *state[:2]), steps + 1, state

        first, _, (diagonal, *rest) = lax.while_loop(
            lambda carry: (carry[0] < last) & (carry[1] < _MOST_STEPS * size),
            iterate,
            (block_start(last, *state[:2]), jnp.int32(0), state),
        )
        value = jnp.where(first < last, jnp.nan, read(diagonal, last))  # JAX's sign of failure
        return write(diagonal, value, last), *rest

    start = in_memory(jnp.diagonal(band)), in_memory(jnp.pad(jnp.diagonal(band, 1), 1)), bases
    diagonal, _, bases = repeat(0, size - 1, deflate, start)
    return diagonal[:size], bases


def power_of_two(x: Array) -> tuple[Array, Array]:
    """The power of two at or below a positive `x`, and its inverse. Scaling by them is exact."""
    info = jnp.finfo(x.dtype)
    bias = info.maxexp - 1
    exponent = jnp.clip(x.view(f"int{info.bits}") >> info.nmant, 1, 2 * bias - 1)
    power, inverse = ((e << info.nmant).view(x.dtype) for e in (exponent, 2 * bias - exponent))
    return power, inverse


def _givens(x: Array, y: Array) -> tuple[Rotation, Array]:
    """The rotation that takes (x, y) to (length, 0), and that length."""
    size = abs(x) + abs(y)
    unit, inverse = power_of_two(size)
    x, y = jnp.where(size == 0, 1, x * inverse), y * inverse
    length = jnp.sqrt(x * x + y * y)
    return Rotation(x / length, y / length), jnp.where(size == 0, 0, length * unit)


def _wilkinson(a: Array, b: Array, c: Array) -> Array:
    """The eigenvalue of [[a, b], [b, c]] that is nearer to c."""
    half_gap = (a - c) / 2
    return c - b * (b / (half_gap + jnp.copysign(_givens(half_gap, b)[1], half_gap)))


def _nonzero(x: Array) -> Array:
    """A zero on B's diagonal would stop the bulge. A number far below rounding lets it through."""
    least = jnp.finfo(x.dtype).eps ** 2
    return jnp.where(abs(x) < least, least, x)


def _rotated(rows: Array, rotation: Rotation, k: Array) -> Array:
    first, second = rotation(*(read(rows, at, 0, size=rows.shape[1]) for at in (k, k + 1)))
    return write(write(rows, first, k, 0), second, k + 1, 0)
