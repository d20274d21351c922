"""The benchmark at sizes that nothing was tuned to, against the fastest baseline in each."""

import functools
import itertools
from collections.abc import Callable

import baselines
import numpy as np
from cases import headline_policies
from timing import seconds

import jaxbandit as jb

ARMS, RUNS = (2, 7, 23, 50, 300, 3000), (1, 20, 10**5)
MOST_ARM_STEPS = 3e8  # what a baseline gets through in a few seconds


def shortest_horizon(name: str, arms: int) -> int:
    """Well past the first pull of each arm, in which the baselines do no work."""
    return 50 if name == "thompson" else max(50, 3 * arms)


def run_counts(name: str, arms: int) -> list[int]:
    cost = shortest_horizon(name, arms) * arms * (30 if name == "thompson" else 1)
    return sorted({min(runs, max(20, int(MOST_ARM_STEPS / cost))) for runs in RUNS})


def fastest_baseline(name: str, means: np.ndarray, runs: int) -> tuple[str, int, float]:
    """The quickest baseline, a horizon that takes it about a second, and its time for that."""
    arms, times = len(means), {}
    horizon = shortest_horizon(name, arms)
    effort = 10**5 if name == "thompson" else 3 * 10**6  # in arms × steps
    probe_runs = min(runs, max(20, effort // (horizon * arms)))
    probe = max(horizon, min(effort // (probe_runs * arms), 5000))
    for label, baseline in baselines.BASELINES.items():
        job = functools.partial(baseline, name, means, probe, probe_runs)
        times[label] = baselines.ns_per_step(job, probe * probe_runs, repeats=1)
    best = min(times, key=times.__getitem__)
    horizon = int(np.clip(1.3e9 / (times[best] * runs), horizon, 10**7))
    job = functools.partial(baselines.BASELINES[best], name, means, horizon, runs)
    if best == "jax":  # it compiles for each size
        job()
    return best, horizon, seconds(job)


def table(row: Callable[..., None]) -> None:
    """Seconds for a whole job. "Many" records a thousand rounds, or all if there are fewer."""
    ours = "first call", "again", "many", "gain", "scan / auto"
    row("policy", "arms", "runs", "rounds", "fastest baseline", *ours)
    for (name, policy), arms in itertools.product(headline_policies().items(), ARMS):
        means = np.linspace(0.3, 0.7, arms)
        for runs in run_counts(name, arms):
            best, horizon, theirs = fastest_baseline(name, means, runs)
            play = functools.partial(
                jb.simulate, policy, jb.Bernoulli(means), horizon=horizon, runs=runs, progress=False
            )
            many = functools.partial(play, record=np.linspace(1, horizon, 1000).astype(int))
            first, again, _, recorded = (seconds(job) for job in (play, play, many, many))
            times = (f"{time:.2f}" for time in (first, again, recorded))
            gains = f"{theirs / again:.1f}×", scan_against_auto(play, horizon) if runs > 1 else ""
            row(name, arms, runs, horizon, f"{best} {theirs:.2f}", *times, *gains)


def scan_against_auto(play: Callable[..., object], horizon: int) -> str:
    """On a part of the horizon, as `scan` would take minutes over some."""
    times = {}
    for engine in "scan", "auto":
        job = functools.partial(play, horizon=max(horizon // 20, min(horizon, 50)), engine=engine)
        job(horizon=1)
        times[engine] = seconds(job)
    return f"{times['scan'] / times['auto']:.1f}×"
