"""Choosing an engine, and moving on to the next when one fails."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxbandit.compiler import Unsupported
from jaxbandit.engines import cost, fused, scan
from jaxbandit.engines.base import Engine, Executable, failure
from jaxbandit.engines.devices import devices_for
from jaxbandit.engines.program import Program

ENGINES = "auto", "fused", "scan"
_CPU_MATRIX_WORK, _GPU_MATRIX_WORK = 1_000_000, 100_000  # multiply-adds in a round


class Choice(NamedTuple):
    engine: Engine
    reason: str
    executables: list[Executable]


def choose(
    name: str,
    programs: Sequence[Program],
    devices: Sequence[Any] | None = None,
    lanes: Sequence[int] | None = None,
) -> Choice:
    """Compile `programs` on one engine, ready to run as many `lanes` of each.

    `auto` goes by the programs and the devices, never by the lanes. If an engine fails in any way
    it takes the next, and the reason says what happened. An engine asked for by name raises.
    """
    devices = devices_for() if devices is None else devices

    def compiled(kind: str, reason: str) -> Choice:
        fixed = name == "scan"
        engine = scan.Scan(devices, fixed_blocks=fixed) if kind == "scan" else _fused_for(devices)
        executables = [engine.compile(program) for program in programs]
        for executable, count in zip(executables, lanes or (), strict=lanes is not None):
            executable.prepare(count)
        return Choice(engine, "; ".join(dict.fromkeys([reason, *engine.notes])), executables)

    if name != "auto":
        try:
            return compiled(name, "asked for")
        except Unsupported as error:
            raise Unsupported(f'engine="{name}" does not cover {error}: use "scan".') from None
    first, second, reason = "fused", "scan", "fused covers this program and device"
    if any(suits_xla(program, devices[0].platform) for program in programs):
        first, second, reason = "scan", "fused", "XLA is faster at matrices as large as these"
    try:
        return compiled(first, reason)
    except Exception as error:
        reason = failure(first, error)
    try:
        return compiled(second, reason)
    except Exception as error:
        error.add_note(f"Before that, {reason}")
        raise


def suits_xla(program: Program, platform: str) -> bool:
    """Whether a round is mostly large matrix products or factorisations.

    On a CPU, XLA's libraries do those up to twice as fast as `fused`, which is faster at
    everything else; the constants were fitted to `scripts/heavy_policies.py`. On a GPU `fused`
    gives each run one thread, so the limit is where that should take longer than XLA's launches.
    """
    work = cost.work(program.step)
    if platform == "cpu":
        return work.products + 2.5 * work.factorisations > _CPU_MATRIX_WORK + 8 * work.elementwise
    return work.products + work.factorisations > _GPU_MATRIX_WORK


def _fused_for(devices: Sequence[Any]) -> Engine:
    if devices[0].platform == "cpu":
        return fused.FusedCpu(devices)
    if "cuda" in devices[0].client.platform_version.lower():
        return fused.FusedCuda(devices)
    raise Unsupported(f"the device {devices[0].device_kind}")
