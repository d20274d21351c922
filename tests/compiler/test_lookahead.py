"""Work done ahead, and guessed positions, change no result."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxbandit.compiler import cpu, module
from tests.compiler.edges import SLOW, each_target
from tests.compiler.harness import LANES, assert_matches_vmap, graph_of


def hashed(t):
    word = t.astype(jnp.uint32)
    for _ in range(6):
        word = (word ^ word >> 7) * np.uint32(0x9E3779B9)
    return word


def counting(first, turns, salt):
    """A loop that lanes leave at different times, with work on the counter alone and with salt."""

    def turn(carry):
        t, left, total = carry
        rounded = jnp.fmod(hashed(t).astype(float), 7.0).astype(jnp.uint32)
        return t + 1, left - 1, 3 * total + (hashed(t) ^ hashed(t + salt)) + rounded

    return lax.while_loop(lambda carry: carry[1] > 0, turn, (first, turns, jnp.uint32(0)))[2]


@pytest.mark.parametrize("target", each_target())
def test_a_counter_gives_the_same_from_any_start_for_any_number_of_turns(target):
    turns = np.arange(LANES, dtype=np.int32) * 3
    assert_matches_vmap(
        counting, np.int32(-21), turns, turns, batched=[False, True, True], on=[target]
    )


def test_that_loop_is_done_ahead():
    graph = graph_of(counting, [np.int32(0), *np.zeros((2, 1), np.int32)], [False, True, True])
    for target in cpu.host_target(), cpu.host_target().by_rows():
        assert module.write(graph, target).scratch_bytes > 0  # which only the tables take


@pytest.mark.parametrize("length", [11, pytest.param(40, marks=SLOW)])
@pytest.mark.parametrize("target", each_target())
def test_positions_that_stay_change_or_differ_between_lanes(length, target):
    def play(scores, start):
        def turn(t, state):
            counts, totals = state
            together = jnp.where(t % 9 < 6, t // 12, start + t) % length
            best = jnp.argmax(jnp.where(jnp.arange(length) == together, 10**6, scores))
            count = counts[best] + 1
            totals = totals.at[best].add(scores[best] * count)
            totals = lax.cond(start % 2, lambda: totals.at[best].mul(3), lambda: totals)
            return counts.at[best].set(count), totals

        return lax.fori_loop(0, 60, turn, jax.tree.map(jnp.zeros_like, (scores, scores)))

    scores = np.random.default_rng(0).integers(1000, size=(LANES, length), dtype=np.int32)
    assert_matches_vmap(play, scores, np.arange(LANES, dtype=np.int32), on=[target])


@pytest.mark.parametrize("target", each_target())
def test_an_array_that_is_kept_in_memory_is_not_worked_out_ahead(target):
    def play(row, position):
        def turn(t, state):
            fresh = jnp.exp(jnp.sin(jnp.log(t + 2.0)) * jnp.arange(12.0) / 20)
            return fresh, state[1] + state[0].at[position].set(row[0]).sum() + fresh[3]

        return lax.fori_loop(0, 20, turn, (row, 0.0))

    rows = np.random.default_rng(0).random((LANES, 12), np.float32)
    assert_matches_vmap(play, rows, np.arange(LANES, dtype=np.int32) % 12, on=[target], rtol=1e-5)


def test_a_guess_keeps_its_own_signedness():
    def play(table, terms):
        def turn(t, total):
            ends = (terms + t).sum(), (terms + t).sum().astype(jnp.uint32)
            read = functools.partial(lax.dynamic_slice, table, allow_negative_indices=False)
            return total + 100 * read([ends[1]], [1])[0] + read([ends[0]], [1])[0]

        return lax.fori_loop(0, 2, turn, 0.0)

    table, terms = np.tile(np.arange(40, dtype=np.float32), (2, 1)), np.full((2, 8), -3, np.int32)
    assert_matches_vmap(play, table, terms, on=["rows"])
