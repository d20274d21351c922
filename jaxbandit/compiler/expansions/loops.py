"""What the expansions need to write loops, whose code is the same size for any array."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.compiler.ir.tensors import SMALL


def repeat(first: Any, end: Any, body: Callable[[Array, Any], Any], state: Any) -> Any:
    """`lax.fori_loop` with a 32-bit counter, as a plain `while` loop."""
    return lax.while_loop(
        lambda carry: carry[0] < end,
        lambda carry: (carry[0] + 1, body(*carry)),
        (jnp.int32(first), state),
    )[1]


def read(x: Array, *corner: Any, size: int | None = None) -> Array:
    """The element at `corner`, or `size` elements from there along the last axis."""
    sizes = (*[1] * (x.ndim - 1), size or 1)
    part = lax.dynamic_slice(x, _int32(corner), sizes, allow_negative_indices=False)
    return lax.reshape(part, (size,) if size else ())


def write(x: Array, part: Array, *corner: Any) -> Array:
    """`x` with `part` where `read` would find it."""
    part = lax.reshape(part, (*[1] * (x.ndim - 1), part.size))
    return lax.dynamic_update_slice(x, part, _int32(corner), allow_negative_indices=False)


def in_memory(row: Array) -> Array:
    """`row`, padded until it is too long for registers, where `read` and `write` are slow."""
    return jnp.pad(row, (0, max(SMALL + 1 - len(row), 0)))


def _int32(positions: Sequence[Any]) -> list[Any]:
    return [np.int32(at) if isinstance(at, int) else at for at in positions]


def over_batch(function: Callable[..., Any], rank: int, *operands: Array) -> Any:
    """`function` of the operands' last `rank` axes, in one loop over the axes before those."""
    batch = operands[0].shape[: operands[0].ndim - rank]
    if not batch:
        return function(*operands)
    rows = [x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in operands]
    results = lax.map(lambda row: function(*row), rows)
    return jax.tree.map(lambda y: y.reshape(*batch, *y.shape[1:]), results)
