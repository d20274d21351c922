"""Sorting by a network, so that every lane compares the same positions, and the largest few."""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.compiler.expansions.loops import in_memory, over_batch, read, repeat, write
from jaxbandit.compiler.ir.tensors import SMALL


def sort(*operands: Array, dimension: int, num_keys: int) -> list[Array]:
    """A stable sort, in O(n log² n) steps."""
    if operands[0].shape[dimension] < 2:
        return list(operands)
    rows = [jnp.moveaxis(operand, dimension, -1) for operand in operands]
    rows = over_batch(functools.partial(_sort_rows, num_keys), 1, *rows)
    return [jnp.moveaxis(row, -1, dimension) for row in rows]


def _sort_rows(num_keys: int, *operands: Array) -> list[Array]:
    """The keys are sorted as integers, with the original positions to break ties."""
    length = len(operands[0])
    passes = jnp.asarray(_merge_exchange(length), np.int32)

    def one_pass(number: Array, rows: list[Array]) -> list[Array]:
        # Clipping changes nothing, but tells the compiler that no position is negative.
        run, start, distance, count = (read(passes, number, at).clip(0, length) for at in range(4))

        def exchange(pair: Array, rows: list[Array]) -> list[Array]:
            i = start + pair + (pair & -run)
            firsts, seconds = ([read(row, at) for row in rows] for at in (i, i + distance))
            swap = _precedes(seconds, firsts)
            return [
                write(write(row, lax.select(swap, b, a), i), lax.select(swap, a, b), i + distance)
                for row, a, b in zip(rows, firsts, seconds, strict=True)
            ]

        return repeat(0, count, exchange, rows)

    rows = [in_memory(x) for x in (*map(_rank, operands[:num_keys]), lax.iota(np.int32, length))]
    order = repeat(0, len(passes), one_pass, rows)[-1][:length]
    return [x.at[order].get(mode="clip", wrap_negative_indices=False) for x in operands]


def _rank(keys: Array) -> Array:
    """Integers in the order of the keys. Zeros of both signs are equal, and NaN is last."""
    if keys.dtype.kind != "f":
        return keys
    bits = _ordered(keys.view(f"int{8 * keys.dtype.itemsize}"))
    return jnp.where(keys == 0, 0, jnp.where(keys != keys, jnp.iinfo(bits.dtype).max, bits))


def _merge_exchange(length: int) -> list[tuple[int, int, int, int]]:
    """The passes of Batcher's network (Knuth, The Art of Computer Programming, 5.2.2M).

    A pass takes every other `run` of positions from `start`, `count` positions in all, and
    compares each with the one at `distance` beyond it.
    """
    powers = [2**power for power in reversed(range((length - 1).bit_length()))]
    passes = []
    for run in powers:
        for start, distance in [(0, run), *((run, far - run) for far in powers if far > run)]:
            whole, rest = divmod(max(length - distance - start, 0), 2 * run)
            passes.append((run, start, distance, whole * run + min(rest, run)))
    return passes


def _precedes(these: Sequence[Array], those: Sequence[Array]) -> Array:
    """Lexicographic order."""
    less = these[0] < those[0]
    return less | (these[0] == those[0]) & _precedes(these[1:], those[1:]) if these[1:] else less


def top_k(x: Array, *, k: int, axis: int) -> list[Array]:
    """As in XLA, floats are in IEEE 754's total order, and the first of equals comes first."""
    keys = jnp.moveaxis(x, axis, -1)
    is_float = x.dtype.kind == "f"
    if is_float:
        keys = _ordered(keys.view(f"int{8 * x.dtype.itemsize}"))
    if 0 < k <= SMALL:
        keys, positions = over_batch(functools.partial(_largest, k), 1, keys)
    else:
        positions = lax.broadcasted_iota(np.int32, keys.shape, keys.ndim - 1)
        inverted, positions = sort(~keys, positions, dimension=keys.ndim - 1, num_keys=1)
        keys, positions = ~inverted[..., :k], positions[..., :k]
    values = _ordered(keys).view(x.dtype) if is_float else keys
    return [jnp.moveaxis(y, -1, axis) for y in (values, positions)]


def _ordered(bits: Array) -> Array:
    """The bits of floats as integers in the same order, and back again."""
    return bits ^ (bits >> (8 * bits.dtype.itemsize - 1) & jnp.iinfo(bits.dtype).max)


def _largest(k: int, keys: Array) -> tuple[Array, Array]:
    """One pass from the last key to the first, which inserts each among the k largest so far."""
    lowest = False if keys.dtype == bool else jnp.iinfo(keys.dtype).min

    def insert(count: Array, state: Any) -> Any:
        best, positions = state
        at = len(keys) - 1 - count
        key = read(keys, at)
        enters = key >= best
        incoming = jnp.append(key, lax.min(key, best[:-1]))
        source = jnp.append(at, jnp.where(enters[:-1], positions[:-1], at))
        return lax.max(best, incoming), lax.select(enters, source, positions)

    return repeat(0, len(keys), insert, (jnp.full(k, lowest, keys.dtype), jnp.zeros(k, np.int32)))


RULES = sort, top_k
