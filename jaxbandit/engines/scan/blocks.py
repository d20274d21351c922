"""How many runs `scan` computes together: a power of two, so that few shapes are compiled."""

from collections.abc import Callable, Sequence
from typing import Any

from jaxbandit.engines import cost
from jaxbandit.engines.jaxprs import equations
from jaxbandit.engines.program import Program, size_of
from jaxbandit.engines.scan import rewriting

_CPU_LANES = 128
_CPU_BLOCK_BYTES = 2**26
_MOST_DEVICE_LANES = 2**18
_SHORT = 128  # arrays up to this size fill XLA's vectors only with the help of lanes
_LIGHT_WORK = 20_000  # on longer arrays
# Beside pointwise operations, XLA vectorises these over lanes. Others it does lane by lane.
_ARRAYS = {
    *("argmax", "argmin", "bitcast_convert_type", "dot_general"),
    *("broadcast_in_dim", "concatenate", "copy", "iota", "pad", "reshape", "rev", "slice"),
    *("split", "squeeze", "stack", "tile", "transpose", "unstack"),
    *("dynamic_slice", "dynamic_update_slice", "gather"),
    *("closed_call", "cond", "custom_jvp_call", "custom_vjp_call", "jit", "scan", "while"),
    *("name", "optimization_barrier", "platform_index", "remat2", "stop_gradient"),
}
_FAMILIES = "cum", "random_", "reduce_", "scatter", "threefry"


def fixed(program: Program, working_bytes: Callable[[int], int]) -> int:
    """For a CPU, by the program alone, so that no run's rounding depends on how many there are.

    A light round is mostly XLA's overhead, which many lanes share. A heavy one gains little from
    them and would pay for every lane of padding, so each core takes one run at a time.
    """
    most = _CPU_LANES if _is_light(program) and _is_vectorised(program) else 1
    return _fitting(program, most, _CPU_BLOCK_BYTES, working_bytes)


def on_cpu(program: Program, share: int, working_bytes: Callable[[int], int]) -> int:
    """The quickest size for a core that has a `share` of lanes to play."""
    most = min(_power_of_two(2 * share - 1), _CPU_LANES) if _is_light(program) else 1
    return _fitting(program, most, _CPU_BLOCK_BYTES, working_bytes)


def on_accelerators(
    program: Program, lanes: int, devices: Sequence[Any], working_bytes: Callable[[int], int]
) -> int:
    least = 128 if _is_light(program) and _is_vectorised(program) else 1
    share = max(-(-lanes // len(devices)), least)
    most = min(_power_of_two(2 * share - 1), _MOST_DEVICE_LANES)
    memory = min((d.memory_stats() or {}).get("bytes_limit", 2**32) for d in devices)
    return _fitting(program, most, memory // 4, working_bytes)


def _fitting(program: Program, most: int, room: int, working_bytes: Callable[[int], int]) -> int:
    """As many lanes as fit: first by estimate, then by XLA's own count of its temporaries."""
    if _calls_out(program):
        return 1
    largest = max(size_of(program.state), cost.largest_bytes(*program.jaxprs))
    lanes = _power_of_two(min(most, room // (program.lane_bytes + 4 * largest)))
    while lanes > 1 and (needed := working_bytes(lanes)) > room:
        lanes = _power_of_two(lanes * room // needed)
    return lanes


def _calls_out(program: Program) -> bool:
    """Whether it prints or calls the host, which lanes of padding must not do."""
    kinds = {type(effect).__name__ for jaxpr in program.jaxprs for effect in jaxpr.effects}
    return bool(kinds - {"InternalMutableArrayEffect"})  # a ref is the program's own affair


def _is_light(program: Program) -> bool:
    return cost.work(program.step, longer_than=_SHORT).total <= _LIGHT_WORK


def _is_vectorised(program: Program) -> bool:
    return all(map(_gains_from_lanes, equations(program.step)))


def _gains_from_lanes(equation: Any) -> bool:
    name = equation.primitive.name
    if name in ("sort", "top_k"):
        return equation.invars[0].aval.size <= rewriting.SHORT
    return name in rewriting.POINTWISE or name in _ARRAYS or name.startswith(_FAMILIES)


def _power_of_two(at_most: int) -> int:
    return 1 << max(at_most, 1).bit_length() - 1
