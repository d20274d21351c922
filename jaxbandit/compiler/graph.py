"""The compiler's own form of a program: a jaxpr without calls, scans or random keys."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

Shape = tuple[int, ...]


class Unsupported(NotImplementedError):
    """The program uses something that the compiler does not cover."""


@dataclasses.dataclass(eq=False)
class Var:
    """An array of one lane."""

    shape: Shape
    dtype: np.dtype
    depth: int = 0  # how many blocks deep it is defined
    constant: np.ndarray | None = None
    varying: bool = False  # whether it may differ from lane to lane
    only_compared: bool = False  # then the sign of a zero makes no difference

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclasses.dataclass(eq=False)
class Op:
    """A JAX primitive.

    `while` takes its carries and has a test block and a body block. `cond` takes an index and
    has a block for each branch. Blocks use the variables around them directly.
    """

    name: str
    inputs: list[Var]
    outputs: list[Var]
    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    blocks: list["Block"] = dataclasses.field(default_factory=list)

    @property
    def uses(self) -> list[Var]:
        return self.inputs + [var for block in self.blocks for var in block.captured]


@dataclasses.dataclass(eq=False)
class Block:
    params: list[Var]
    ops: list[Op] = dataclasses.field(default_factory=list)
    results: list[Var] = dataclasses.field(default_factory=list)

    @property
    def defined(self) -> set[Var]:
        return {*self.params, *(var for op in self.ops for var in op.outputs)}

    @functools.cached_property
    def captured(self) -> list[Var]:
        """The variables from outside that the block uses. Ask only once it is pruned."""
        used = [var for op in self.ops for var in op.uses] + self.results
        defined = self.defined
        return [var for var in dict.fromkeys(used) if var not in defined]

    def walk(self) -> Iterator[Op]:
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()


def counters(loop: Op) -> dict[int, Var | None]:
    """The carries that each turn of a `while` raises by one, each with its end if it has one."""
    test, body = loop.blocks
    steps = {op.outputs[0]: op.inputs for op in body.ops if op.name == "add"}
    ends = {
        op.inputs[0]: op.inputs[1]
        for op in test.ops
        if op.name == "lt" and op.outputs == test.results and op.inputs[1] in test.captured
    }
    found = {}
    for at, (var, result) in enumerate(zip(body.params, body.results, strict=True)):
        if result in steps and not var.shape and var.dtype.kind == "i":
            old, increment = steps[result]
            if old is var and increment.constant == 1:
                found[at] = ends.get(test.params[at])
    return found


def prune(block: Block, needed: set[Var]) -> None:
    """Drop the ops whose outputs nothing needs, and add what the rest need to `needed`."""
    needed.update(block.results)
    kept = []
    for op in reversed(block.ops):
        wanted = [var in needed for var in op.outputs]
        if not any(wanted):
            continue
        if op.name == "cond":
            op.outputs = [var for var in op.outputs if var in needed]
            for branch in op.blocks:
                branch.results = [v for v, keep in zip(branch.results, wanted, strict=True) if keep]
        for inner in op.blocks:
            prune(inner, needed)
        needed.update(op.inputs)
        kept.append(op)
    block.ops = kept[::-1]


def fold_transposes(block: Block) -> None:
    """Turn (AB)ᵀ, as a gradient has it, into BᵀAᵀ, whose rows then lie where they are read."""
    products = {op.outputs[0]: op for op in block.ops if op.name == "dot_general"}
    for op in block.ops:
        for inner in op.blocks:
            fold_transposes(inner)
        if op.name == "transpose" and (product := products.get(op.inputs[0])):
            summed, batch = product.params["dimension_numbers"]
            shared = len(batch[0])
            split, rank = len(product.inputs[0].shape) - len(summed[0]), len(op.inputs[0].shape)
            swapped = *range(shared), *range(split, rank), *range(shared, split)
            readers = (x for x in block.walk() if x is not op and op.inputs[0] in x.inputs)
            if tuple(op.params["permutation"]) == swapped and not any(readers):
                op.name, op.inputs = product.name, product.inputs[::-1]
                op.params = {**product.params, "dimension_numbers": (summed[::-1], batch[::-1])}


def mark_varying(block: Block, needed: set[Var]) -> None:
    """Spread `varying` from the block's parameters to everything that depends on them."""
    flows: dict[Var, list[Var]] = {}
    for op in block.walk():
        for source, target in _flows(op, needed):
            flows.setdefault(source, []).append(target)
    pending = [var for var in block.params if var.varying]
    while pending:
        for target in flows.pop(pending.pop(), ()):
            target.varying = True
            pending.append(target)


def _flows(op: Op, needed: set[Var]) -> Iterator[tuple[Var, Var]]:
    if op.name != "while":
        yield from ((source, target) for source in op.inputs for target in op.outputs)
        for branch in op.blocks:
            yield from zip(branch.results, op.outputs, strict=True)
        return
    test, body = op.blocks
    for start, tested, carried, result, output in zip(
        op.inputs, test.params, body.params, body.results, op.outputs, strict=True
    ):
        yield from ((start, carried), (result, carried), (carried, tested), (carried, output))
        # Lanes leave at different times. That shows only in a carry that is read afterwards.
        if output in needed:
            yield test.results[0], carried
