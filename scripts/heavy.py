"""The `heavy` table: users' heavy policies, beside the script that `simulate` replaces.

`python scripts/benchmark.py heavy --only gp replay:50 --runs 1 64` picks rows, sizes and runs.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from cases import Case
from heavy_policies import CASES
from timing import seconds

import jaxbandit as jb
from jaxbandit.compiler import Unsupported

RUNS = 1, 8, 128
_SECONDS = 0.5  # of each call that is timed


def textbook(case: Case, runs: int, horizon: int) -> Callable[[], object]:
    script = jax.jit(jax.vmap(lambda run: jb.run_once(*case, horizon=horizon, run=run)))
    compiled = script.lower(numbers := jnp.arange(runs)).compile()
    return lambda: jax.block_until_ready(compiled(numbers))


def ours(case: Case, runs: int, horizon: int, engine: str) -> Any:
    return jb.simulate(*case, horizon=horizon, runs=runs, engine=engine, progress=False)


def quickest(job: Callable[[], object]) -> float:
    """The first call may compile."""
    return min(seconds(job), seconds(job))


def cells(case: Case, runs: int, seconds_a_step: float) -> tuple[list[object], float]:
    """Microseconds a step of whole calls on one horizon, and the script's seconds a step."""
    horizon = max(round(_SECONDS / seconds_a_step / runs), 50)
    taken = {"script": quickest(textbook(case, runs, horizon))}
    for engine in "fused", "scan":
        try:
            taken[engine] = quickest(functools.partial(ours, case, runs, horizon, engine))
        except Unsupported:
            continue
    auto, steps = ours(case, runs, 1, "auto").attrs["engine"], runs * horizon
    if auto == "scan":  # in blocks that suit the number of runs
        taken[auto] = quickest(functools.partial(ours, case, runs, horizon, "auto"))
    times = [taken[x] / steps * 1e6 if x in taken else "" for x in ("script", "fused", "scan")]
    best = min(time for engine, time in taken.items() if engine != "script")
    ratios = f"{taken['script'] / taken[auto]:.2f}×", f"{taken[auto] / best:.2f}×"
    return [*times, auto, *ratios], taken["script"] / steps


def table(row: Callable[..., None], only: Sequence[str] = (), runs: Sequence[int] = ()) -> None:
    """Microseconds a step. Each of `only` is a name, with a size after a colon if wanted."""
    columns = "jit(vmap(run_once))", "fused", "scan", "auto takes", "gain", "auto / better engine"
    row("policy", "size", "runs", *columns)
    for name, _, given in (entry.partition(":") for entry in only or CASES):
        make, usual = CASES[name]
        size = int(given or usual)
        case = make(size)
        seconds_a_step = quickest(functools.partial(ours, case, 1, 2000, "auto")) / 2000
        for count in runs or RUNS:
            found, seconds_a_step = cells(case, count, seconds_a_step)
            row(name, size, count, *found)
