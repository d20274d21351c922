"""Players who sense collisions, and use them to spread out over the best arms."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.component import name_of
from jaxbandit.core.fields import field
from jaxbandit.core.round import Decision, Problem, Round
from jaxbandit.policies.base import ArmState, IndexPolicy
from jaxbandit.policies.multiplayer.team import Team
from jaxbandit.random import discrete, samplers
from jaxbandit.random.generator import Key, choice_key

Choice = tuple[Array, Array, Array]
"""Whether a player moves, its place afterwards, and its arm."""


class Player(NamedTuple):
    inner: ArmState
    place: Array  # int32 (): the rank or the arm that the player holds
    since: Array  # int32 (): the round in which it took that place. Older collisions do not count
    collided: Array  # bool (): whether it has collided there, or has no place yet
    alone: Array  # bool (): whether it has had an arm to itself there
    indices: Array  # (arms,): those of the last round
    ranks: Array  # (players,): tells how many there are


class Sensing(Team):
    """Each player makes its policy's initial pulls, and then keeps a place among the best arms.

    Its policy learns from the arm's draw, whether or not it collided.
    """

    policy: IndexPolicy = field()

    setting = "multiplayer"

    def check(self) -> None:
        if not isinstance(self.policy, IndexPolicy):
            raise TypeError(
                f"{name_of(self)}.policy={self.policy!r}: expected an IndexPolicy, such as KLUCB() "
                "or Thompson(). Selfish takes any policy."
            )

    def choose(self, player: Player, indices: Array, starting: Array, words: Array) -> Choice:
        """This round's choice, from two random words. `starting` is for the initial pulls."""
        raise NotImplementedError

    def init_player(self, problem: Problem, key: Key) -> Player:
        if problem.feedback is None:
            raise ValueError(
                f"{name_of(self)} needs to sense collisions: use MultiPlayer(..., sensing=True), "
                "or Selfish(policy), which does not."
            )
        zero, ranks = jnp.int32(0), jnp.arange(problem.actions.shape[0])
        inner, indices = super().init_player(problem, key), jnp.zeros(problem.arms)
        self.policy._require_choice_by("scores", problem, inner, key)
        return Player(inner, zero, zero, jnp.bool_(True), jnp.bool_(False), indices, ranks)

    def select_player(self, player: Player, now: Round, key: Key) -> tuple[Player, Decision]:
        inner, indices = self.policy.scores(player.inner, now, key)
        indices, words = indices.astype(float), samplers.words(choice_key(key), (2,))
        moves, place, arm = self.choose(player, indices, inner.missing > 0, words)
        arm = jnp.where(jnp.isnan(indices).any(), discrete.NO_ARM, arm)
        player = player._replace(
            inner=self.policy.selected(inner, now, arm),
            place=place,
            since=jnp.where(moves, now.number, player.since),
            collided=player.collided & ~moves,
            alone=player.alone & ~moves,
            indices=indices,
        )
        return player, Decision(arm, memo=player.since)

    def update_player(self, player: Player, decision: Decision, feedback: Any) -> Player:
        here, collided = decision.memo == player.since, feedback["collided"]
        inner = super().update_player(player.inner, decision._replace(memo=None), feedback["draw"])
        return player._replace(
            inner=inner,
            collided=player.collided | (here & collided),
            alone=player.alone | (here & ~collided),
        )

    def recommend_player(self, player: Player) -> Array | None:
        return self.policy.recommend(player.inner)


class RhoRand(Sensing):
    r"""Each player pulls the arm of its own rank, and draws a new rank after a collision.

    A player of rank $r$, which is uniform from 1 to $M$, pulls the arm with its $r$-th largest
    index (Anandkumar, Michael, Tang and Swami 2011). Ties are broken uniformly.

    Args:
        policy: An `IndexPolicy`.

    >>> import jaxbandit as jb
    >>> RhoRand(jb.KLUCB())
    RhoRand(policy=KLUCB(c=0.0))
    """

    def choose(self, player: Player, indices: Array, starting: Array, words: Array) -> Choice:
        players = len(player.ranks)
        rank = jnp.where(player.collided, samplers.randint_from(words[0], players), player.place)
        wanted = lax.top_k(indices, players)[0][jnp.where(starting, 0, rank)]
        return player.collided, rank, discrete.draw(words[1], indices == wanted)


class RandTopM(Sensing):
    r"""Each player keeps its arm until it collides, or the arm leaves its $M$ largest indices.

    After a collision it draws one of its $M$ best arms uniformly. When its arm leaves those, it
    draws among the ones whose index was no larger than that arm's a round before (Besson and
    Kaufmann 2018, with the order of these two rules as in their SMPyBandits). Ties for the
    $M$-th place are broken afresh in each round.

    Args:
        policy: An `IndexPolicy`.

    >>> import jaxbandit as jb
    >>> RandTopM(jb.KLUCB())
    RandTopM(policy=KLUCB(c=0.0))
    """

    chairs: ClassVar[bool] = False
    """Whether a player who has had its arm to itself ignores collisions there."""

    def choose(self, player: Player, indices: Array, starting: Array, words: Array) -> Choice:
        best = _largest(words[1], indices, len(player.ranks))
        best = jnp.where(starting, indices == indices.max(), best)
        bumped = starting | (player.collided & ~(self.chairs & player.alone))
        risen = best & (player.indices <= player.indices[player.place])
        among = jnp.where(bumped | ~risen.any(), best, risen)
        moves = bumped | ~best[player.place]
        arm = jnp.where(moves, discrete.draw(words[0], among), player.place)
        return moves, arm, arm


class MCTopM(RandTopM):
    r"""`RandTopM` with musical chairs: a player who has had its arm alone ignores collisions.

    It stays seated until the arm leaves its $M$ largest indices, so that only the newcomer moves
    (Besson and Kaufmann 2018).

    Args:
        policy: An `IndexPolicy`.

    >>> import jaxbandit as jb
    >>> MCTopM(jb.KLUCB())
    MCTopM(policy=KLUCB(c=0.0))
    """

    chairs = True


def _largest(word: Array, values: Array, count: int) -> Array:
    """Which values are the `count` largest. Those tied for the last places have equal chances."""
    least = lax.top_k(values, count)[0][-1]
    above, tied = values > least, values == least
    turns = jnp.cumsum(tied, dtype=jnp.int32)
    turn = turns - 1 - samplers.randint_from(word, turns[-1])  # they enter from a random one on
    return above | (tied & (jnp.where(turn < 0, turn + turns[-1], turn) < count - above.sum()))
