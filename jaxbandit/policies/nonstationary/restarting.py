"""Starting a policy afresh when a test finds that an arm has changed."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.fields import field
from jaxbandit.core.policy import probabilities_of
from jaxbandit.core.round import Decision, Problem, Round
from jaxbandit.policies.base import ArmState, EmpiricalPolicy
from jaxbandit.policies.ucb.ucb import UCB
from jaxbandit.policies.wrapper import PolicyWrapper
from jaxbandit.random import discrete, samplers
from jaxbandit.random.generator import Key

_EXPLORATION_STREAM = 0x7E57A27  # far from the small numbers that the inner policy may fold in


class Epoch(NamedTuple):
    """All that a restart forgets."""

    inner: ArmState
    rounds: Array  # int32 ()
    rises: Array  # (arms,): g⁺
    falls: Array  # (arms,): g⁻


class RestartingState(NamedTuple):
    current: Epoch
    blank: Epoch
    restarts: Array  # int32 ()
    threshold: Array  # (): with its default worked out


class Restarting(PolicyWrapper):
    r"""Play `policy`, and start it afresh whenever a Page–Hinkley test finds a change.

    A reward $X$ of arm $i$, whose mean `policy` then takes to be $\hat\mu_i$, sets
    $g_i^\pm \leftarrow \max(0, g_i^\pm \pm (X - \hat\mu_i) - \varepsilon)$, and either reaching
    $h$ is a change. The test and the forced exploration are those of PHT-UCB (Liu, Lee and
    Shroff 2018), but a change restarts every arm and the count of rounds, not one arm alone.
    Rewards that were on their way at a restart are dropped. `state.restarts` counts the restarts.

    Args:
        policy: Any `IndexPolicy` or `SamplingPolicy`.
        tolerance: $\varepsilon$: about half the smallest change that matters.
        threshold: $h$. None is $\log T / (4 \varepsilon)$, for rewards in [0, 1] only: a false
            alarm would then have probability at most $2 / T$ if the means were known.
        exploration: The probability that a round pulls a uniform arm instead, without which a
            change in a neglected arm goes unseen.

    >>> Restarting(UCB(c=0.5), threshold=20)
    Restarting(policy=UCB(c=0.5), tolerance=0.1, threshold=20.0, exploration=0.01)
    """

    policy: EmpiricalPolicy = field(UCB())
    tolerance: float = field(0.1, above=0)
    threshold: float | None = field(None, above=0, infinite=True)
    exploration: float = field(0.01, at_least=0, at_most=1)

    def check(self) -> None:
        inner = self.policy
        if not isinstance(inner, EmpiricalPolicy):
            raise TypeError(
                f"Restarting.policy={inner!r}: expected an IndexPolicy or a SamplingPolicy, "
                "such as UCB() or Thompson()."
            )

    @property
    def reward_range(self) -> tuple[float, float]:  # type: ignore[override]
        low, high = self.policy.reward_range
        return (max(low, 0), min(high, 1)) if self.threshold is None else (low, high)

    @property
    def reward_advice(self) -> str:  # type: ignore[override]
        return self.policy.reward_advice or "For others, set its threshold to suit their scale."

    def init(self, problem: Problem, key: Key) -> RestartingState:
        zeros = jnp.zeros(problem.arms)
        blank = Epoch(self.policy.init(problem, key), jnp.int32(0), zeros, zeros)
        self._refuse_stopping(blank.inner)
        default = math.log(max(problem.horizon, 2)) / (4 * self.tolerance)
        threshold = jnp.asarray(default if self.threshold is None else self.threshold)
        return RestartingState(blank, blank, jnp.int32(0), threshold)

    def select(
        self, state: RestartingState, now: Round, key: Key
    ) -> tuple[RestartingState, Decision]:
        epoch, arms = state.current, len(state.current.rises)
        rounds = epoch.rounds + 1
        inner, own = self.policy.select(epoch.inner, now._replace(number=rounds), key)
        coin, pick = samplers.words(jax.random.fold_in(key, _EXPLORATION_STREAM), (2,))
        # A negative arm is the inner policy's report of a NaN, which exploring must not hide.
        explores = (samplers.uniform_from(coin) < self.exploration) & (own.arm >= 0)
        if now.available is None:
            uniform = samplers.randint_from(pick, arms)
        else:
            uniform = discrete.draw(pick, now.available)
        arm = jnp.where(explores, uniform, own.arm)
        decision = Decision(arm, memo=(state.restarts, own.memo))
        if own.probabilities is not None:
            mixed = self._mixed(own.probabilities, now)
            decision = decision._replace(probability=mixed[arm], probabilities=mixed)
        return state._replace(current=epoch._replace(inner=inner, rounds=rounds)), decision

    def probabilities(self, state: RestartingState, now: Round, key: Key) -> Array | None:
        epoch = state.current
        own = probabilities_of(self.policy, epoch.inner, now._replace(number=epoch.rounds + 1), key)
        return None if own is None else self._mixed(own, now)

    def _mixed(self, own: Array, now: Round) -> Array:
        shares = 1 / len(own) if now.available is None else now.available / now.available.sum()
        return (1 - self.exploration) * own + self.exploration * shares

    def update(self, state: RestartingState, decision: Decision, reward: Array) -> RestartingState:
        restarts, memo = decision.memo
        return lax.cond(
            restarts == state.restarts,
            lambda: self._observe(state, decision._replace(memo=memo), reward),
            lambda: state,
        )

    def _expected(self, inner: ArmState, now: Round) -> Array:
        return self.policy.stats(inner, now).means if self.contextual else inner.means

    def _observe(
        self, state: RestartingState, decision: Decision, reward: Array
    ) -> RestartingState:
        (inner, rounds, rises, falls), arm = state.current, decision.arm
        inner = self.policy.update(inner, decision, reward)
        surprise = reward - self._expected(inner, Round(rounds, decision.context))[arm]
        rise = jnp.maximum(rises[arm] + surprise - self.tolerance, 0)
        fall = jnp.maximum(falls[arm] - surprise - self.tolerance, 0)
        changed = jnp.maximum(rise, fall) >= state.threshold
        epoch = Epoch(inner, rounds, rises.at[arm].set(rise), falls.at[arm].set(fall))
        return state._replace(
            current=lax.cond(changed, lambda: state.blank, lambda: epoch),
            restarts=state.restarts + changed,
        )
