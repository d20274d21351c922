"""Categorical draws from integer weights, for sampling an arm and for breaking a tie.

Integers add up exactly, so a rare arm keeps its probability beside a likely one. A float32
cumulative sum would round it away.
"""

from collections.abc import Callable
from contextvars import ContextVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics import divide
from jaxbandit.random.generator import Key
from jaxbandit.random.samplers import randint_from, words

NO_ARM = np.int32(-(2**31))
"""What a draw returns when every weight is 0, as after a NaN. The simulator reports it."""

WATCHER: ContextVar[Callable[[str, Array], None] | None] = ContextVar("watcher", default=None)
"""Is shown each index and each set of weights while a failed round is played again, uncompiled."""

# Among many arms it is quicker to pick a bucket of arms first, and then an arm within it.
_MOST_WITHOUT_BUCKETS, _BUCKET = 200, 16
_MOST_WITHOUT_BITS = 16  # flags; up to here XLA is quicker at a cumulative sum


def argmax(key: Key, values: Array) -> Array:
    """The position of the largest value, uniform among exact ties."""
    return draw(words(key), maximisers(values))


def categorical(key: Key, weights: Array) -> Array:
    """A position drawn in proportion to non-negative `weights`, to within about 2⁻³².

    `jax.random.categorical` takes logits instead.
    """
    return draw(words(key), integer_weights(weights))


def maximisers(values: Array) -> Array:
    """True for each of the largest values."""
    _show("index", values)
    return values == values.max()


def integer_weights(weights: Array) -> Array:
    """Integers in proportion to `weights` that total just under 2³². All 0 for invalid weights."""
    _show("weights", weights)
    # Short of 2³² by more than rounding can add, so that the total cannot wrap.
    scale = 2.0**32 * (1 - (len(weights) + 8) * 2.0**-23)
    total = weights.sum()
    valid = (weights >= 0).all() & (total > 0) & (total < jnp.inf)
    return jnp.where(valid, divide(weights, total) * scale + 0.5, 0).astype(jnp.uint32)


def draw(word: Array, weights: Array) -> Array:
    """The position that a uniform 32-bit `word` picks, by integer or boolean `weights`."""
    if weights.dtype == bool and len(weights) > _MOST_WITHOUT_BITS:
        return _draw_bit(word, _packed(weights))
    bucketed = len(weights) > _MOST_WITHOUT_BUCKETS
    cumulative = jnp.cumsum(_bucket_totals(weights) if bucketed else weights, dtype=jnp.uint32)
    point = randint_from(word, cumulative[-1], jnp.uint32)
    position = _search(point, cumulative)
    if bucketed:
        first = jnp.minimum(position * _BUCKET, len(weights) - _BUCKET)  # the last may be short
        within = jnp.cumsum(lax.dynamic_slice_in_dim(weights, first, _BUCKET), dtype=jnp.uint32)
        position = first + _search(point, within + (cumulative[position] - within[-1]))
    return jnp.where(cumulative[-1] > 0, position, NO_ARM)


def _packed(flags: Array) -> Array:
    """Booleans as the bits of words, the first in the lowest bit."""

    def words_of(rows: Array) -> Array:
        places = 2 ** np.arange(rows.shape[1], dtype=np.uint32)
        # An accelerator's matrix units are made for floats, so there the product is written out.
        written_out = dict.fromkeys(
            ("cuda", "rocm", "tpu"), lambda: (rows * places).sum(1, "uint32")
        )
        return lax.platform_dependent(default=lambda: rows @ places, **written_out)

    whole, rest = jnp.split(flags.astype(jnp.uint32), [len(flags) // 32 * 32])
    return jnp.concatenate([words_of(x) for x in (whole.reshape(-1, 32), rest[None]) if x.size])


def _draw_bit(word: Array, packed: Array) -> Array:
    """The position of one of the set bits: first its word, and then its place there."""
    counts = lax.population_count(packed)
    cumulative = jnp.cumsum(counts, dtype=jnp.uint32)
    point = randint_from(word, cumulative[-1], jnp.uint32)
    at = _search(point, cumulative)
    bits, skipped = packed[at], point - (cumulative[at] - counts[at])

    def by_halving() -> Array:
        place = jnp.uint32(0)
        for half in (16, 8, 4, 2, 1):
            below = lax.population_count(bits << 32 - half - place)
            place += jnp.where(below <= skipped, np.uint32(half), 0)
        return place

    place = lax.cond(skipped > 0, by_halving, lambda: lax.population_count(~bits & bits - 1))
    return jnp.where(cumulative[-1] > 0, 32 * at + place.astype(jnp.int32), NO_ARM)


def _show(name: str, values: Array) -> None:
    if (watcher := WATCHER.get()) is not None:
        watcher(name, values)


def _search(point: Array, cumulative: Array) -> Array:
    """The first position whose cumulative weight is above `point`."""
    return jnp.sum(cumulative[:-1] <= point, dtype=jnp.int32)


def _bucket_totals(weights: Array) -> Array:
    full = len(weights) // _BUCKET * _BUCKET
    totals = weights[:full].reshape(-1, _BUCKET).sum(axis=1, dtype=jnp.uint32)
    return jnp.append(totals, weights[full:].sum(dtype=jnp.uint32))
