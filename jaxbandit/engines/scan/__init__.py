"""The `scan` engine: loops and `jax.vmap`, compiled by XLA. It runs any JAX code anywhere."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.engines import cost
from jaxbandit.engines.base import COMPILED, Engine, failure
from jaxbandit.engines.jaxprs import equations
from jaxbandit.engines.program import Arrays, Program
from jaxbandit.engines.scan import blocks, lapack, stopping
from jaxbandit.engines.scan.layouts import Layout, forms, functions, layouts
from jaxbandit.machine import cpu_cores

__all__ = ["Scan", "forms", "functions"]

_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


class Scan(Engine):
    name = "scan"

    def __init__(self, devices: Sequence[Any], fixed_blocks: bool = True) -> None:
        super().__init__(devices)
        self.fixed_blocks = fixed_blocks
        """Whether, on a CPU, the size of a block must not depend on the number of lanes."""
        self.workers = max(len(devices), cpu_cores() if self.on_cpu else 1)
        self.flags = {device: stopping.lowered_flags(device) for device in devices if self.on_cpu}

    def device(self, worker: int) -> Any:
        return self.devices[worker % len(self.devices)]

    def compile(self, program: Program) -> "_Executable":
        return _Executable(self, program)

    def interrupt(self) -> None:
        super().interrupt()
        for flags in self.flags.values():
            stopping.raise_flags(flags)

    def put(self, worker: int, arrays: Sequence[np.ndarray]) -> Arrays:
        return jax.device_put(list(arrays), self.device(worker), may_alias=False)

    def get(self, array: Any, rows: int | None = None) -> np.ndarray:
        if self.on_cpu or rows is None or rows >= len(array):
            return np.asarray(array)[:rows].copy()
        # Pieces whose lengths are powers of two, so that few slices are ever compiled.
        sizes = [1 << bit for bit in range(rows.bit_length()) if rows >> bit & 1]
        pieces = [_rows_of(array, sum(sizes[:at]), size) for at, size in enumerate(sizes)]
        return np.concatenate([np.empty((0, *array.shape[1:]), array.dtype), *pieces])


@functools.partial(jax.jit, static_argnums=2)
def _rows_of(array: Array, first: int, count: int) -> Array:
    return lax.dynamic_slice_in_dim(array, first, count)


class _Code(NamedTuple):
    start: Any
    advance: Any
    temporary_bytes: int
    failures: list[str]  # of the layouts that were tried first


class _State(list[Any]):
    """A block's state, with the rows that its next chunk writes over."""

    def __init__(self, arrays: Arrays, rows: Arrays) -> None:
        super().__init__(arrays)
        self.rows = rows


class _Executable:
    def __init__(self, engine: Scan, program: Program) -> None:
        self._engine, self._program = engine, program
        self._codes: dict[tuple[Any, int], _Code] = {}
        self._limits_blas = engine.on_cpu and lapack.wants_one_thread(program)

    def block_lanes(self, lanes: int) -> int:
        engine, program = self._engine, self._program
        if not engine.on_cpu:
            return blocks.on_accelerators(program, lanes, engine.devices, self.working_bytes)
        if engine.fixed_blocks:
            return blocks.fixed(program, self.working_bytes)
        return blocks.on_cpu(program, -(-lanes // engine.workers), self.working_bytes)

    def prepare(self, lanes: int) -> None:
        size = self.block_lanes(lanes)
        for worker in range(min(len(self._engine.devices), -(-lanes // size))):
            self._engine.notes.extend(self._code(worker, size).failures)

    def working_bytes(self, lanes: int) -> int:
        return lanes * self._program.lane_bytes + self._code(0, lanes).temporary_bytes

    def start(self, worker: int, lanes: int, inputs: Arrays) -> Arrays:
        return _State(*self._call(self._code(worker, lanes).start, worker, inputs))

    def advance(
        self, worker: int, lanes: int, inputs: Arrays, state: Arrays, schedule: np.ndarray
    ) -> tuple[Arrays, Arrays, Arrays]:
        if isinstance(state, _State):
            rows = state.rows
        else:  # it comes from the host
            empty = [np.zeros(x.shape, x.dtype) for x in forms(self._program, lanes)[-1]]
            rows = self._engine.put(worker, empty)
        advance = self._code(worker, lanes).advance
        state, rows, ending = self._call(advance, worker, inputs, list(state), schedule, rows)
        return _State(state, rows), rows, ending

    def _call(self, function: Any, worker: int, *arguments: Any) -> Any:
        engine = self._engine
        engine.raise_if_interrupted()
        with lapack.one_thread() if self._limits_blas else contextlib.nullcontext():
            results = function(engine.flags.get(engine.device(worker)), *arguments)
            results[0][-1].block_until_ready()
        engine.raise_if_interrupted()
        return results

    def _code(self, worker: int, lanes: int) -> _Code:
        device, program = self._engine.device(worker), self._program
        if (device, lanes) not in self._codes:
            key = self._engine.name, device, lanes, program.fingerprint
            make = functools.partial(_compile, program, device, lanes)
            self._codes[device, lanes] = COMPILED.get(key, make, program)
        return self._codes[device, lanes]


def _compile(program: Program, device: Any, lanes: int) -> _Code:
    """The first layout that compiles. The last resort is plain JAX, and raises JAX's error."""
    found = layouts(program, lanes, device.platform)
    failures: list[str] = []
    for layout in found:
        try:
            return _Code(*_compile_layout(program, device, lanes, layout, tuned=True), failures)
        except Exception as error:
            failures.append(failure(f"scan by {layout.name}", error))
    return _Code(*_compile_layout(program, device, lanes, found[-1], tuned=False), failures)


def _compile_layout(
    program: Program, device: Any, lanes: int, layout: Layout, tuned: bool
) -> tuple[Any, Any, int]:
    on_cpu, sharding = device.platform == "cpu", jax.sharding.make_single_device_sharding(device)
    inputs, state, schedule, rows = forms(program, lanes, sharding)
    flags = stopping.FLAGS.update(sharding=sharding) if on_cpu else None
    stops = tuned and on_cpu and stopping.may_not_end(*program.jaxprs)
    start, advance = functions(program, lanes, device.platform, layout)
    if on_cpu and any(x.primitive.name in cost.LAPACK for x in equations(*program.jaxprs)):
        start, advance = map(lapack.in_small_batches, (start, advance))

    def start_with_rows(inputs: Arrays) -> tuple[Arrays, Arrays]:
        return start(inputs), [jnp.zeros(x.shape, x.dtype) for x in rows]

    def compiled(function: Any, *arguments: Any, **options: Any) -> Any:
        def flagged(flags: Array, *arguments: Any) -> Any:
            return (stopping.stoppable(function, flags) if stops else function)(*arguments)

        jitted = jax.jit(flagged, out_shardings=sharding, **options)
        return jitted.lower(flags, *arguments).compile(_CPU_OPTIONS if tuned and on_cpu else None)

    both = (
        compiled(start_with_rows, inputs),
        compiled(advance, inputs, state, schedule, rows, donate_argnums=(2, 4)),
    )
    sizes = [analysis.temp_size_in_bytes for x in both if (analysis := x.memory_analysis())]
    return *both, max(sizes, default=0)
