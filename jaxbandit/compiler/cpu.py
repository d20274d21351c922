"""Compiling a graph for this CPU, and calling it on NumPy arrays."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Sequence

import llvmlite.binding as llvm
import numpy as np

from jaxbandit.compiler import layouts, module, targets
from jaxbandit.compiler.graph import Block, Shape, Unsupported, Var

_MOST_ARGUMENTS = 1000  # ctypes passes no more than 1,024
_MANY = 1024  # lanes
_MOST_TEMPORARY = 2**26  # bytes a thread: past this, take one lane at a time and not sixteen
# Past these, in lines of code and bytes of scratch, pairs were measured to gain nothing or to lose.
_LONGEST_PAIRED, _MOST_PAIRED = 7000, 2**17


@functools.cache
def host_target() -> targets.Target:
    features = llvm.get_host_cpu_features().flatten()
    return targets.for_cpu(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


class CpuKernel:
    """Native code for a graph, in whichever layout suits. All layouts give the same bits.

    A short loop spends its time waiting for its own last result, so where the lanes allow it takes
    two registers of them through at once.
    """

    def __init__(self, graph: Block, target: targets.Target | None = None) -> None:
        self._graph, self._given = graph, target
        self._sources: dict[targets.Target, module.Source] = {}
        self._natives: dict[targets.Target, Native] = {}
        self._lock = threading.RLock()
        self._costs = layouts.estimate(graph)
        if _pointers(self._source(self.best_target(_MANY))) > _MOST_ARGUMENTS:
            raise Unsupported(f"a program of more than {_MOST_ARGUMENTS} arrays")

    def best_target(self, lanes: int) -> targets.Target:
        """The layout in which one core is quickest at `lanes` lanes."""
        if self._given:
            return self._given
        target, costs = host_target(), self._costs
        padded = lanes + -lanes % target.width
        if lanes == 1 or lanes * costs.rowwise * 16 < padded * costs.interleaved:
            return target.by_rows()
        source = self._source(target)
        copies = target.width * sum(var.nbytes for var in source.outputs)
        if source.scratch_bytes > copies + _MOST_TEMPORARY:
            return target.by_rows()
        short = source.text.count("\n") <= _LONGEST_PAIRED and source.scratch_bytes <= _MOST_PAIRED
        return target.paired() if short and lanes > target.width else target

    def native(self, target: targets.Target) -> "Native":
        with self._lock:
            if target not in self._natives:
                self._natives[target] = Native(self._source(target))
            return self._natives[target]

    def __call__(self, lanes: int, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.native(self.best_target(lanes))(lanes, inputs, ctypes.c_int32())

    def _source(self, target: targets.Target) -> module.Source:
        with self._lock:
            if target not in self._sources:
                self._sources[target] = module.write(self._graph, target)
            return self._sources[target]


class Workspace(threading.local):
    """Each thread's scratch memory, kept between calls since new pages are slow to touch."""

    _memory = np.empty(0, np.uint8)

    def at_least(self, size: int) -> np.ndarray:
        if self._memory.size < size:
            self._memory = _aligned((size,), np.dtype("uint8"))
        return self._memory


class Native:
    """Code for one target. A call releases the GIL, and threads may call at the same time."""

    def __init__(self, source: module.Source) -> None:
        self.source = source
        self._engine = llvm.create_mcjit_compiler(*module.optimize(source))
        self._engine.finalize_object()
        arguments = *[ctypes.c_int32] * 2, *[ctypes.c_void_p] * _pointers(source)
        address = self._engine.get_function_address(module.ENTRY)
        self._function = ctypes.CFUNCTYPE(None, *arguments)(address)

    def __call__(
        self,
        lanes: int,
        inputs: Sequence[np.ndarray],
        stop: ctypes.c_int32,
        workspace: Workspace | None = None,
    ) -> list[np.ndarray]:
        """Run `lanes` lanes. If another thread sets `stop`, it soon returns unfinished arrays."""
        source, group = self.source, self.source.target.group
        whole = lanes + -lanes % group
        source.check(inputs, lanes, 1)
        pairs = zip(source.inputs, map(np.asarray, inputs), strict=True)
        arrays = [self._laid_out(x, whole) if var.varying else _dense(x) for var, x in pairs]
        outputs = [self._output(var, whole) for var in source.outputs]
        if max(x.size for x in (*arrays, *outputs)) >= 2**31:
            raise ValueError(f"With {whole} lanes an array has 2³¹ elements or more.")
        scratch = (workspace or Workspace()).at_least(source.scratch_bytes)
        addresses = [x.ctypes.data for x in (scratch, *arrays, *source.tables, *outputs)]
        self._function(whole, whole, *addresses, ctypes.byref(stop))
        return [output[..., :lanes] for output in outputs]

    def bind(
        self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> Callable[[], None]:
        """A call for one lane that reads and writes these very arrays, and checks them only now.

        The caller keeps this object alive, and passes no array as both an input and an output.
        """
        source = self.source
        for var, x in zip([*source.inputs, *source.outputs], [*inputs, *outputs], strict=True):
            found = x.shape, x.dtype, x.flags.c_contiguous, source.target.group
            if found != (var.shape, var.dtype, True, 1):
                raise ValueError(
                    f"Expected one lane of contiguous {var.dtype}{var.shape}; "
                    f"got {x.dtype}{x.shape}."
                )
        scratch, stop = _aligned((source.scratch_bytes,), np.dtype("uint8")), np.zeros(1, np.int32)
        arrays = scratch, *inputs, *source.tables, *outputs, stop
        pointers = [x.ctypes.data_as(ctypes.c_void_p) for x in arrays]  # each keeps its array alive
        return functools.partial(self._function, ctypes.c_int32(1), ctypes.c_int32(1), *pointers)

    def _laid_out(self, array: np.ndarray, lanes: int) -> np.ndarray:
        if self.source.target.rowwise:
            return _dense(np.moveaxis(array, -1, 0))
        padded = array if array.shape[-1] == lanes else array.take(range(lanes), -1, mode="clip")
        return _dense(padded)

    def _output(self, var: Var, lanes: int) -> np.ndarray:
        """An array with the lane last, whose memory is laid out as the code reads and writes it."""
        if self.source.target.rowwise:
            return np.moveaxis(_aligned((lanes, *var.shape), var.dtype), 0, -1)
        return _aligned((*var.shape, lanes), var.dtype)


_dense = functools.partial(np.asarray, order="C")


def _pointers(source: module.Source) -> int:
    return 2 + len(source.inputs) + len(source.tables) + len(source.outputs)


def _aligned(shape: Shape, dtype: np.dtype) -> np.ndarray:
    memory = np.empty(math.prod(shape) * dtype.itemsize + targets.ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % targets.ALIGNMENT)
