"""A graph as one LLVM function, and LLVM's optimiser."""

import dataclasses
import functools
import math
import weakref
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from jaxbandit.compiler import usage
from jaxbandit.compiler.emitter import Emitter
from jaxbandit.compiler.graph import Block, Var
from jaxbandit.compiler.ir.builder import Builder
from jaxbandit.compiler.ir.tensors import SMALL, Buffer, Registers, Storage, Tensor, constant
from jaxbandit.compiler.ir.values import INT32, Value
from jaxbandit.compiler.placement import place
from jaxbandit.compiler.targets import Target

ENTRY = "lanes_kernel"


@dataclasses.dataclass(frozen=True)
class Source:
    """LLVM IR for `ENTRY(lanes, lanes, scratch, *inputs, *tables, *outputs, stop)`.

    Inputs are addressed by the first `lanes` and outputs by the second. If the compiler knew
    them equal, it would hold the offsets that they share in registers all through the loops.
    The lane is an array's last axis, but its first in the rowwise layout.
    `stop` points to an int32. Once that is not 0, the code returns with its outputs unfinished.
    """

    text: str
    target: Target
    inputs: list[Var]
    tables: list[np.ndarray]  # constants too large to write into the code
    outputs: list[Var]
    scratch_bytes: int  # for a group of lanes on a CPU, and for each lane on a GPU

    def check(self, arrays: Sequence[Any], lanes: int, multiple: int) -> None:
        """Native code trusts the shapes that it was compiled for, so nothing else may reach it."""
        if lanes <= 0 or lanes % multiple:
            raise ValueError(f"{lanes} lanes is not a multiple of {multiple}.")
        for var, array in zip(self.inputs, arrays, strict=True):
            shape = (*var.shape, lanes) if var.varying else var.shape
            if (array.shape, array.dtype) != (shape, var.dtype) or math.prod(shape) >= 2**31:
                raise ValueError(
                    f"Expected {var.dtype}{shape}, of under 2³¹ elements; "
                    f"got {array.dtype}{array.shape}."
                )


def write(graph: Block, target: Target) -> Source:
    """The code that runs `graph` in every lane."""
    builder = Builder(target)
    lane, closing = target.first_lane(builder)
    opening, arguments = builder.bookmark(), []

    def argument(var: Var, per_lane: bool, writable: bool) -> Buffer:
        pointer = builder.name("%argument")
        arguments.append(f"{target.pointer} noalias {pointer}")
        lanes, at = Value(builder, "%lanes", INT32, False), lane
        if writable:
            output_lanes = Value(builder, "%output_lanes", INT32, False)
            lanes, at = output_lanes, lane + (output_lanes - lanes)
        interleaved = per_lane and not target.rowwise
        if per_lane:
            first = at if interleaved else at * var.size
            element = f"i{8 * var.dtype.itemsize}"
            pointer = builder.compute(
                f"getelementptr {element}, {target.pointer} {pointer}, {first.typed}"
            )
        storage = Storage(
            pointer, lanes if interleaved else 1, per_lane and target.group > 1, writable
        )
        return Buffer(builder, var.shape, var.dtype, storage)

    given: dict[Var, Tensor] = {var: argument(var, var.varying, False) for var in graph.params}
    # A lane's own number takes one register, and its address would take two.
    given |= {v: Registers.of(x) for v, x in given.items() if v.varying and v.size == 1}
    tables = []
    for var in graph.captured:
        assert var.constant is not None
        if var.size <= SMALL:
            given[var] = constant(builder, var.constant)
        else:
            given[var] = argument(var, False, False)
            tables.append(np.ascontiguousarray(var.constant))
    usage.mark_only_compared(graph)
    placement = place(graph, target)
    results = Emitter(builder, given, placement).run(graph, graph.params)
    for var, tensor in zip(graph.results, results, strict=True):
        argument(var, True, True).fill(tensor)
    size = builder.scratch.arrange()
    with builder.back_at(opening):
        for region in builder.scratch.regions:
            own = f"{target.pointer} {target.own_scratch(builder, size, region.itemsize)}"
            builder.lines.append(f"{region.pointer} = getelementptr i8, {own}, i64 {region.offset}")
    scratch, stop = f"{target.pointer} noalias %scratch", f"{target.pointer} %stop"
    parameters = ", ".join(["i32 %lanes", "i32 %output_lanes", scratch, *arguments, stop])
    carries = [op.outputs for op in graph.walk() if op.name == "while"]
    small = ([x for x in xs if x.size <= SMALL and x not in placement.in_memory] for xs in carries)
    held = [sum(x.nbytes for x in xs) for xs in small]
    text = "\n".join(
        [
            f'target triple = "{target.triple}"',
            *builder.declarations.values(),
            f"define {target.convention} void @{ENTRY}({parameters}) {target.attributes} {{",
            builder.text(),
            closing,
            "}",
            *target.annotations(ENTRY, max(held, default=0)),
        ]
    )
    return Source(text, target, graph.params, tables, graph.results, size // target.stride(False))


def optimize(source: Source) -> tuple[llvm.ModuleRef, llvm.TargetMachine]:
    """The optimised module, and a machine that can compile it."""
    initialize_llvm()
    target = source.target
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.processor, features=target.features, opt=2, jit=target.width > 1
    )
    context = _context()
    module = llvm.parse_assembly(source.text, context=context)
    # If both were garbage in one cycle the context might be freed first, and the process crash.
    weakref.finalize(module, id, context)
    module.data_layout = str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module, machine


def _context() -> llvm.ContextRef:
    if llvm.llvm_version_info >= (16,):
        return llvm.create_context()
    # llvmlite 0.44 has untyped pointers only by a global switch, which would reach Numba too.
    return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))


@functools.cache
def initialize_llvm() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
