"""The base of policies that keep a record of every pair of arms."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.policy import Policy
from jaxbandit.core.round import Decision, Problem
from jaxbandit.random import discrete
from jaxbandit.random.generator import Key


class Pairs(NamedTuple):
    """The state of a `PairwisePolicy`."""

    wins: Array  # int32 (arms, arms): how often the row has beaten the column
    tables: Any  # each leaf is (arms, arms): what `tabulate` makes of a pair's wins and losses
    extra: Any = None


class PairwisePolicy(Policy):
    """Counts wins, and works out what follows from them only for the pair that has dueled."""

    setting = "duel"

    def tabulate(self, wins: Array, losses: Array) -> Any:
        """Statistics of pairs, element by element, from their counts as floats, which may be 0."""
        raise NotImplementedError

    def init(self, problem: Problem, key: Key) -> Pairs:
        zeros = jnp.zeros((problem.arms, problem.arms))
        return Pairs(zeros.astype(jnp.int32), self.tabulate(zeros, zeros))

    def update(self, state: Pairs, decision: Decision, reward: Array) -> Pairs:
        """An arm's duel with itself teaches nothing."""
        rows, columns = decision.arm, decision.arm[::-1]
        won = (reward > 0) & (rows != columns)
        wins = state.wins[rows, columns] + won
        new = wins, self.tabulate(wins.astype(float), wins[::-1].astype(float))
        wins, tables = jax.tree.map(lambda old, x: old.at[rows, columns].set(x), state[:2], new)
        return Pairs(wins, tables, state.extra)

    def recommend(self, state: Pairs) -> Array:
        """The arm that is ahead of the most others. A tied pair counts as half."""
        return jnp.sign(state.wins - state.wins.T).sum(axis=1)


def best_of(word: Array, values: Array) -> Array:
    """The position of the largest value, uniform among ties."""
    return discrete.draw(word, discrete.maximisers(values))
