"""Relative minimum empirical divergence."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.fields import field
from jaxbandit.core.round import Decision, Problem, Round
from jaxbandit.numerics import divide
from jaxbandit.policies.dueling.base import Pairs, PairwisePolicy, best_of
from jaxbandit.policies.ucb.kl import bernoulli_kl
from jaxbandit.random import discrete, samplers
from jaxbandit.random.generator import Key


class Passes(NamedTuple):
    waiting: Array  # bool (arms,): still to be drawn in this pass
    next: Array  # bool (arms,): to be drawn in the next
    started: Array  # bool (): whether every pair has met


class RMED(PairwisePolicy):
    r"""Go through the arms that could be the Condorcet winner, and try to refute each.

    The evidence against arm $i$ is $I_i = \sum_j N_{ij} \, \mathrm{kl}(\hat p_{ij}, 1/2)$ over the
    arms $j$ that it does not lead. Every pair meets once. Each pass then draws, in random order,
    the arms that had $I_i - \min_j I_j \le \log t + f(K)$ during the last one. An arm meets the one
    with the least evidence against it, unless it leads that arm and not all the others: it then
    meets the one that it has fared worst against. This is RMED1 (Komiyama, Honda, Kashima and
    Nakagawa 2015).

    Args:
        c: The factor in $f(K) = c K^{1.01}$.

    >>> RMED()
    RMED(c=0.3)
    """

    c: float = field(0.3, at_least=0)

    def tabulate(self, wins: Array, losses: Array) -> tuple[Array, Array]:
        duels = wins + losses
        rates = jnp.where(duels > 0, divide(wins, jnp.maximum(duels, 1)), 0.5)
        return rates, jnp.where(wins < losses, duels * bernoulli_kl(rates, 0.5), 0)

    def init(self, problem: Problem, key: Key) -> Pairs:
        everyone = jnp.ones(problem.arms, bool)
        passes = Passes(everyone, ~everyone, started=jnp.bool_(False))
        return super().init(problem, key)._replace(extra=passes)

    def select(self, state: Pairs, now: Round, key: Key) -> tuple[Pairs, Decision]:
        words, arms = samplers.words(key, (3,)), len(state.wins)

        def unmet_pair() -> Array:
            unmet = (state.wins + state.wins.T == 0) & ~jnp.eye(arms, dtype=bool)
            return discrete.draw(words[0], unmet.ravel())  # negative if there is none

        unmet = lax.cond(state.extra.started, lambda: jnp.int32(-1), unmet_pair)
        passes, pair = lax.cond(
            unmet < 0,
            lambda: self._next_duel(state, now, words),
            lambda: (state.extra, jnp.stack([unmet // arms, unmet % arms])),
        )
        return state._replace(extra=passes), Decision(pair)

    def _plausible(self, evidence: Array, now: Round) -> Array:
        return evidence - evidence.min() <= jnp.log(now.t) + self.c * len(evidence) ** 1.01

    def _next_duel(self, state: Pairs, now: Round, words: Array) -> tuple[Passes, Array]:
        (rates, evidence), (waiting, later, _) = state.tables, state.extra
        evidence, arms = evidence.sum(axis=1), jnp.arange(len(rates))
        later, goes_on = later | (self._plausible(evidence, now) & ~waiting), waiting.any()
        waiting, later = jnp.where(goes_on, waiting, later), later & goes_on
        first, leader = discrete.draw(words[0], waiting), best_of(words[1], -evidence)
        own = jnp.where(arms == first, 1, rates[first])
        meets_leader = (own[leader] <= 0.5) | (own.min() > 0.5)
        second = jnp.where(meets_leader, leader, best_of(words[2], -own))
        return Passes(waiting & (arms != first), later, jnp.bool_(True)), jnp.stack([first, second])
