"""Measure the best-arm policies: stopping times, error rates, and 9,250 captions.

    python -m scripts.best_arm_check
    python -m scripts.best_arm_check --captions caption_contest_651_summary_KLUCB.csv

The file holds the ratings of New Yorker caption contest 651. It is not shipped: it is from NEXT
(nextml/caption-contest-data-api) and The New Yorker Caption Contest, under CC BY 4.0.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jaxbandit as jb

MEANS = [0.5, 0.45, 0.43, 0.4]  # of Garivier and Kaufmann (2016)
DELTA, SIGMA = 0.1, 0.5


def final(policy: jb.Policy, env: jb.Environment, **options: Any) -> xr.Dataset:
    """The last round of a simulation."""
    track = "error", "simple_regret"
    return jb.simulate(policy, env, record=[], track=track, **options).isel(t=-1)


def mean(values: xr.DataArray, digits: int) -> str:
    """The mean and its standard error. A run that never stopped makes both NaN."""
    x = values.values
    return f"{x.mean():,.{digits}f} ± {x.std(ddof=1) / np.sqrt(len(x)):,.{digits}f}"


def show(title: str, rows: dict[str, dict[str, Any]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).T.to_string()}", flush=True)


def stopping_policies(means: list[float]) -> dict[str, tuple[jb.Policy, jb.Environment]]:
    bernoulli, gaussian = jb.Bernoulli(means), jb.Gaussian(means, SIGMA)
    pairs = {
        "TrackAndStop": (jb.TrackAndStop(DELTA), bernoulli),
        "LUCB": (jb.LUCB(DELTA), bernoulli),
        "LUCB, Hoeffding": (jb.LUCB(DELTA, bound="hoeffding"), bernoulli),
        "GaussianTrackAndStop": (jb.GaussianTrackAndStop(DELTA, sigma=SIGMA), gaussian),
        "GaussianLUCB": (jb.GaussianLUCB(DELTA, sigma=SIGMA), gaussian),
    }
    return {
        f"{name}, {threshold}": (policy.replace(threshold=threshold), env)
        for name, (policy, env) in pairs.items()
        for threshold in ("proven", "heuristic")
    }


def stopping_times(runs: int) -> None:
    rows = {}
    for label, (policy, env) in stopping_policies(MEANS).items():
        ds = final(policy, env, horizon=10**7, runs=runs)
        rows[label] = {
            "stopping time": mean(ds.stopping_time, 0),
            "error": mean(ds.error, 4),
        }
    show(f"Means {MEANS}, delta = {DELTA}, {runs:,} runs", rows)


def wrong_stops(runs: int, horizon: int = 30_000) -> None:
    rows, means = {}, [0.5 + 1e-6, 0.5]
    for label, (policy, env) in stopping_policies(means).items():
        ds = final(policy, env, horizon=horizon, runs=runs)
        stopped = ds.stopping_time.notnull()
        rows[label] = {"stopped": mean(stopped, 4), "and wrong": mean(ds.error * stopped, 4)}
    show(f"Means {means}, delta = {DELTA}, {horizon:,} rounds, {runs:,} runs", rows)


def budget_policies() -> dict[str, jb.Policy]:
    return {
        "Uniform": jb.Uniform(),
        "SequentialHalving": jb.SequentialHalving(),
        "SequentialHalving, reuse": jb.SequentialHalving(reuse=True),
        "SuccessiveRejects": jb.SuccessiveRejects(),
    }


def error_rates(runs: int, budget: int = 2000) -> None:
    rows = {}
    for label, policy in (budget_policies() | {"TopTwoThompson": jb.TopTwoThompson()}).items():
        ds = final(policy, jb.Bernoulli(MEANS), horizon=budget, runs=runs)
        rows[label] = {"error": mean(ds.error, 4)}
    show(f"Means {MEANS}, a budget of {budget:,}, {runs:,} runs", rows)


def captions(path: str, runs: int, budget: int = 500_000) -> None:
    ratings = {"unfunny": 0, "somewhat_funny": 0.5, "funny": 1}
    env, rows = jb.from_ratings(path, ratings=ratings, arm="target_id"), {}
    for label, policy in budget_policies().items():
        ds = final(policy, env, horizon=budget, runs=runs)
        rows[label] = {
            "error": mean(ds.error, 2),
            "simple regret": mean(ds.simple_regret, 4),
        }
    best = np.sort(env.means)[:-4:-1].round(4)
    show(f"{env.arms:,} captions, the best {best}, a budget of {budget:,}, {runs} runs", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--captions", help="the CSV file, to run in place of the small problems")
    parser.add_argument("--runs", type=int, default=2000, help="for the small problems")
    parser.add_argument("--caption-runs", type=int, default=128)
    options = parser.parse_args()
    if options.captions:
        captions(options.captions, options.caption_runs)
    else:
        stopping_times(options.runs)
        wrong_stops(options.runs)
        error_rates(5 * options.runs)


if __name__ == "__main__":
    main()
