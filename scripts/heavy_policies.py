"""Policies with heavy rounds, written as users write them: from the paper, in plain JAX.

`CASES` maps a name to a function from a size to a policy and its environment, and to a size.
"""
# ruff: noqa: ANN001, ANN201, ANN202

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from cases import Case
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular

import jaxbandit as jb


class Contextual(jb.Policy):
    """Pulls the arm with the best score, and learns from its features."""

    contextual = True

    def select(self, state: Any, now: jb.Round, key: Array) -> Any:
        return state, jb.Decision(jnp.argmax(self.scores(state, now.context, key)))

    def update(self, state: Any, decision: jb.Decision, reward: Array) -> Any:
        return self.learn(state, decision.context[decision.arm], decision.key, reward)


class InverseLinUCB(Contextual):
    """LinUCB as in Li et al. (2010), with an inverse in every round."""

    def init(self, problem, key):
        d = problem.context.shape[-1]
        return jnp.eye(d), jnp.zeros(d)

    def scores(self, state, x, key):
        inverse = jnp.linalg.inv(state[0])
        return x @ (inverse @ state[1]) + jnp.sqrt(jnp.einsum("ki,ij,kj->k", x, inverse, x))

    def learn(self, state, x, key, reward):
        return state[0] + jnp.outer(x, x), state[1] + reward * x


class ShermanMorrisonLinUCB(InverseLinUCB):
    def scores(self, state, x, key):
        return x @ (state[0] @ state[1]) + jnp.sqrt(jnp.sum(x @ state[0] * x, axis=1))

    def learn(self, state, x, key, reward):
        gain = state[0] @ x
        return state[0] - jnp.outer(gain, gain) / (1 + x @ gain), state[1] + reward * x


class CholeskyThompson(InverseLinUCB):
    def scores(self, state, x, key):
        root = jnp.linalg.cholesky(state[0])
        noise = solve_triangular(root.T, jax.random.normal(key, state[1].shape))
        return x @ (cho_solve((root, True), state[1]) + noise)


class SpectralThompson(InverseLinUCB):
    def scores(self, state, x, key):
        values, vectors = jnp.linalg.eigh(state[0])
        noise = jax.random.normal(key, values.shape) / jnp.sqrt(values)
        return x @ (vectors @ (state[1] @ vectors / values + noise))


class LaplaceThompson(Contextual):
    """Logistic Thompson sampling, with two Newton steps over the last 128 observations."""

    def init(self, problem, key):
        d = problem.context.shape[-1]
        return jnp.zeros(d), jnp.eye(d), jnp.zeros((128, d)), jnp.zeros(128), 0

    def scores(self, state, x, key):
        return x @ jax.random.multivariate_normal(key, state[0], jnp.linalg.inv(state[1]))

    def learn(self, state, x, key, reward):
        theta, hessian, xs, ys, n = state
        xs, ys = xs.at[n % 128].set(x), ys.at[n % 128].set(reward)
        for _ in range(2):
            p = jax.nn.sigmoid(xs @ theta)
            hessian = jnp.eye(len(x)) + xs.T * (p * (1 - p)) @ xs
            theta -= jnp.linalg.solve(hessian, xs.T @ (p - ys) + theta)
        return theta, hessian, xs, ys, n + 1


class GaussianProcessUCB(jb.IndexPolicy):
    """Arms lie on a line, under a squared-exponential kernel."""

    length: float = 0.2

    def index(self, stats, key):
        at = jnp.linspace(0, 1, len(stats.means))
        kernel = jnp.exp(-0.5 * ((at[:, None] - at) / self.length) ** 2)
        root = jnp.linalg.cholesky(kernel + jnp.diag(0.01 + 1 / (stats.counts + 0.01)))
        mean = kernel @ cho_solve((root, True), jnp.nan_to_num(stats.means))
        variance = 1 - jnp.sum(solve_triangular(root, kernel, lower=True) ** 2, axis=0)
        return mean + jnp.sqrt(2 * jnp.log(stats.t + 1) * jnp.maximum(variance, 0))


def network(key: Array, sizes: tuple[int, ...]) -> list[tuple[Array, Array]]:
    return [
        (jax.random.normal(own, shape) / np.sqrt(shape[0]), jnp.zeros(shape[1]))
        for own, shape in zip(
            jax.random.split(key, len(sizes) - 1), itertools.pairwise(sizes), strict=True
        )
    ]


def predict(layers: list[tuple[Array, Array]], x: Array) -> Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    return (x @ layers[-1][0] + layers[-1][1])[..., 0]


def descend(layers: Any, x: Array, y: Array) -> Any:
    gradient = jax.grad(lambda layers: jnp.mean((predict(layers, x) - y) ** 2))(layers)
    return jax.tree.map(lambda w, g: w - 0.01 * g, layers, gradient)


class Replay(Contextual):
    """A network that takes `steps` gradient steps on replayed batches, once in `every` rounds."""

    hidden: int = 32
    layers: int = 1
    every: int = 1
    steps: int = 1

    def init(self, problem, key):
        d = problem.context.shape[-1]
        sizes = d, *[self.hidden] * self.layers, 1
        return network(key, sizes), jnp.zeros((1000, d)), jnp.zeros(1000), 0

    def scores(self, state, x, key):
        return predict(state[0], x) + 0.05 * jax.random.gumbel(key, (len(x),))

    def learn(self, state, x, key, reward):
        layers, xs, ys, n = state
        xs, ys = xs.at[n % 1000].set(x), ys.at[n % 1000].set(reward)

        def train() -> Any:
            batches = jax.random.randint(key, (self.steps, 32), 0, jnp.minimum(n + 1, 1000))
            return lax.scan(lambda w, i: (descend(w, xs[i], ys[i]), None), layers, batches)[0]

        layers = train() if self.every == 1 else lax.cond(n % self.every, lambda: layers, train)
        return layers, xs, ys, n + 1


class NeuralUCB(Contextual):
    """Zhou et al. (2020) with a diagonal design matrix, trained online."""

    hidden: int = 32

    def init(self, problem, key):
        layers = network(key, (problem.context.shape[-1], self.hidden, 1))
        return layers, jax.tree.map(jnp.ones_like, layers)

    def scores(self, state, x, key):
        def score(x):
            value, gradient = jax.value_and_grad(predict)(state[0], x)
            terms = jax.tree.map(lambda g, z: jnp.sum(g * g / z), gradient, state[1])
            return value + 0.1 * jnp.sqrt(sum(jax.tree.leaves(terms)))

        return jax.vmap(score)(x)

    def learn(self, state, x, key, reward):
        design = jax.tree.map(lambda z, g: z + g * g, state[1], jax.grad(predict)(state[0], x))
        return descend(state[0], x, reward), design


class Ensemble(Contextual):
    """Ensemble sampling (Lu and Van Roy 2017): ten networks, one of which chooses."""

    hidden: int = 16

    def init(self, problem, key):
        sizes = problem.context.shape[-1], self.hidden, 1
        return jax.vmap(lambda key: network(key, sizes))(jax.random.split(key, 10))

    def scores(self, state, x, key):
        member = jax.random.randint(key, (), 0, 10)
        return predict(jax.tree.map(lambda w: w[member], state), x)

    def learn(self, state, x, key, reward):
        targets = reward + 0.1 * jax.random.normal(key, (10,))
        return jax.vmap(descend, (0, None, 0))(state, x, targets)


class NearestNeighbours(Contextual):
    """Scores an arm by the rewards of stored features, weighted by their distance."""

    kept: int = 500

    def init(self, problem, key):
        return jnp.zeros((self.kept, problem.context.shape[-1])), jnp.zeros(self.kept), 0

    def scores(self, state, x, key):
        xs, ys, n = state
        weights = jnp.exp(-2 * jnp.sum((x[:, None] - xs) ** 2, -1)) * (jnp.arange(self.kept) < n)
        total = weights.sum(axis=1) + 0.01
        return weights @ ys / total + total**-0.5

    def learn(self, state, x, key, reward):
        xs, ys, n = state
        return xs.at[n % self.kept].set(x), ys.at[n % self.kept].set(reward), n + 1


class Bootstrap(jb.Policy):
    """Resamples each arm's last `kept` rewards."""

    kept: int = 100

    def init(self, problem, key):
        return jnp.zeros((problem.arms, self.kept)), jnp.zeros(problem.arms, int)

    def score(self, rewards, stored, key):
        picks = jax.random.randint(key, rewards.shape, 0, jnp.maximum(stored, 1)[:, None])
        drawn = jnp.take_along_axis(rewards, picks, axis=1)
        return jnp.mean(drawn, axis=1, where=jnp.arange(self.kept) < stored[:, None])

    def select(self, state, now, key):
        scores = self.score(state[0], jnp.minimum(state[1], self.kept), key)
        return state, jb.Decision(jnp.argmax(jnp.where(state[1] < 2, jnp.inf, scores)))

    def update(self, state, decision, reward):
        (rewards, counts), arm = state, decision.arm
        return rewards.at[arm, counts[arm] % self.kept].set(reward), counts.at[arm].add(1)


class Quantile(Bootstrap):
    def score(self, rewards, stored, key):
        return jnp.quantile(rewards, 0.75, axis=1) + 1 / jnp.sqrt(stored)


class TopTwo(jb.IndexPolicy):
    """Tosses a coin between the two largest indices."""

    def index(self, stats, key):
        bounds = stats.means + jnp.sqrt(jnp.log(stats.t) / stats.counts)
        best = lax.top_k(bounds, 2)[1]
        return jnp.zeros_like(bounds).at[best[jax.random.bernoulli(key).astype(int)]].set(1)


class Smoothing(jb.IndexPolicy):
    """Smooths the means over a circle of arms by Fourier transform, which `fused` lacks."""

    def index(self, stats, key):
        spectrum = jnp.fft.rfft(stats.means)
        damping = jnp.exp(-jnp.arange(len(spectrum)) / 8)
        return jnp.fft.irfft(spectrum * damping, len(stats.means)) + stats.widths


class ProbabilityMatching(jb.IndexPolicy):
    """Estimates each arm's chance of being best from `draws` posterior samples."""

    draws: int = 100

    def index(self, stats, key):
        first, second = jax.random.split(key)
        noise = jax.random.normal(first, (self.draws, len(stats.means)))
        winners = jnp.argmax(stats.means + noise / jnp.sqrt(stats.counts), axis=1)
        wins = jnp.bincount(winners, length=len(stats.means))
        return jnp.log(wins + 0.01) + jax.random.gumbel(second, wins.shape)


def linear(d: int, kind: Any = jb.Linear) -> jb.Environment:
    theta = np.random.default_rng(0).normal(size=d)
    return kind(theta / np.linalg.norm(theta), jb.UnitVectors((10, d)))


def gaussian(arms: int) -> jb.Environment:
    return jb.Gaussian(np.sin(np.linspace(0, 6, arms)))


CASES: dict[str, tuple[Callable[[int], Case], int]] = {
    "inverse": (lambda d: (InverseLinUCB(), linear(d)), 40),
    "sherman": (lambda d: (ShermanMorrisonLinUCB(), linear(d)), 100),
    "cholesky": (lambda d: (CholeskyThompson(), linear(d)), 32),
    "eigh": (lambda d: (SpectralThompson(), linear(d)), 8),
    "laplace": (lambda d: (LaplaceThompson(), linear(d, jb.Logistic)), 20),
    "gp": (lambda arms: (GaussianProcessUCB(), gaussian(arms)), 50),
    "replay": (lambda width: (Replay(width), linear(64)), 32),
    "deep": (lambda width: (Replay(width, layers=2), linear(64)), 280),
    "retrain": (lambda width: (Replay(width, every=20, steps=10), linear(20)), 100),
    "neural-ucb": (lambda width: (NeuralUCB(width), linear(20)), 100),
    "ensemble": (lambda width: (Ensemble(width), linear(20)), 50),
    "neighbours": (lambda kept: (NearestNeighbours(kept), linear(8)), 1000),
    "bootstrap": (lambda kept: (Bootstrap(kept), gaussian(10)), 500),
    "quantile": (lambda kept: (Quantile(kept), gaussian(5)), 300),
    "top-k": (lambda arms: (TopTwo(), gaussian(arms)), 200),
    "fft": (lambda arms: (Smoothing(), gaussian(arms)), 64),
    "matching": (lambda draws: (ProbabilityMatching(draws), gaussian(10)), 1000),
}
