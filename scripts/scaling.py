"""Measure how time and memory grow with a study, and what a checkpoint and Ctrl-C cost.

    python scripts/scaling.py [time] [memory] [checkpoint] [interrupt]

Each study runs in a fresh process, after a small one has compiled its code. It plays UCB on ten
Bernoulli arms, with a sweep over `c`. With no argument, all four tables are printed.
"""

import concurrent.futures
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jaxbandit as jb

USUAL = {"points": 100, "runs": 1000, "horizon": 10**4}
LARGE = {"points": 10**4, "runs": 1000, "horizon": 1000}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def play(points: int, **options: Any) -> None:
    policy = jb.UCB(c=jb.Sweep(np.linspace(0.1, 2, points)))
    jb.simulate(policy, jb.Bernoulli([0.51] + [0.5] * 9), progress=False, **options)


def warm_up(study: dict[str, Any]) -> None:
    play(points=2, runs=1, horizon=study["horizon"])


def cost(study: dict[str, Any]) -> Cost:
    warm_up(study)
    wall, cpu = time.perf_counter(), time.process_time()
    play(**study)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak)


def seconds_to_stop(study: dict[str, Any]) -> float:
    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    sent: list[float] = []
    warm_up(study)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(7, interrupt).start()
    try:
        play(**study)
    except KeyboardInterrupt:
        return time.perf_counter() - sent[0]
    raise RuntimeError("The study ended before it was interrupted.")


def afresh(function: Any, study: dict[str, Any]) -> Any:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, study).result()


def row(*cells: Any) -> None:
    print("| " + " | ".join(f"{x:,}" if isinstance(x, int) else x for x in cells) + " |")


def heading(*names: str) -> None:
    print()
    row("Points", "Runs", "Horizon", *names)
    print("|---" * (3 + len(names)) + "|")


def time_table() -> None:
    heading("Seconds", "CPU ns a step", "Peak GB")
    for size in [USUAL, *(USUAL | {name: 10 * usual} for name, usual in USUAL.items())]:
        found = afresh(cost, size | {"keep": "means"})
        per_step = found.cpu_seconds / np.prod(list(size.values())) * 1e9
        row(*size.values(), *(f"{x:.2f}" for x in (found[0], per_step, found.peak_bytes / 1e9)))


def memory_table() -> None:
    heading("`keep`", "Seconds", "Peak GB")
    for size, keep in [
        (LARGE | {"points": 1000}, "runs"),
        (LARGE | {"points": 1000}, "means"),
        (LARGE, "means"),
    ]:
        found = afresh(cost, size | {"keep": keep})
        row(*size.values(), keep, f"{found.seconds:.1f}", f"{found.peak_bytes / 1e9:.2f}")


def checkpoint_table() -> None:
    heading("`keep`", "Seconds without", "Seconds with", "Folder MB")
    size = USUAL | {"points": 1000}
    for keep in ["runs", "means"]:
        with tempfile.TemporaryDirectory() as folder:
            plain = afresh(cost, size | {"keep": keep})
            saved = afresh(cost, size | {"keep": keep, "checkpoint": folder})
            disk = sum(path.stat().st_size for path in Path(folder).iterdir())
        row(*size.values(), keep, *(f"{x:.1f}" for x in (plain[0], saved[0], disk / 1e6)))


def interrupt_table() -> None:
    heading("Engine", "Seconds from Ctrl-C until saved")
    size = USUAL | {"horizon": 10**8}
    for engine in ["fused", "scan"]:
        with tempfile.TemporaryDirectory() as folder:
            seconds = afresh(seconds_to_stop, size | {"engine": engine, "checkpoint": folder})
        row(*size.values(), engine, f"{seconds:.2f}")


TABLES = {
    "time": time_table,
    "memory": memory_table,
    "checkpoint": checkpoint_table,
    "interrupt": interrupt_table,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(TABLES):
        sys.exit(__doc__)
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
