"""Which arrays stay in memory, which writes are joined, and which positions are guessed."""

from collections.abc import Iterable
from typing import NamedTuple

from jaxbandit.compiler.graph import Block, Op, Var
from jaxbandit.compiler.ir.builder import Machine
from jaxbandit.compiler.ir.tensors import SMALL
from jaxbandit.compiler.rules import indexing, reductions
from jaxbandit.compiler.rules.indexing import WRITES, update_of
from jaxbandit.compiler.usage import POINTWISE

_SHORT_BRANCH = 24  # in ops
_FEW_SCATTERED = 8  # elements; a policy has several arrays, and longer ones were quicker in memory
_FEW = 4  # elements, which are not worth moving out of registers


class Placement(NamedTuple):
    """What the emitter treats specially in one layout."""

    in_memory: set[Var]  # though small enough for registers
    joined: set[Op]  # writes that may share a loop or a branch
    guessed: set[Var]  # positions


def place(block: Block, target: Machine) -> Placement:
    writes = [op for op in block.walk() if op.name in WRITES]
    if target.rowwise:
        large = {op for op in writes if update_of(op).size > SMALL}
        return Placement(_cold(block), large, _found_positions(block))
    scattered = _scattered(block) if target.group > 1 else set()
    single = {op for op in writes if op.inputs[0] in scattered and not update_of(op).shape}
    return Placement(_cold(block) | scattered, single, set())


def _found_positions(block: Block) -> set[Var]:
    """The positions that a loop's turn finds by a reduction, and then reads or writes at."""
    found: set[Var] = set()
    for body in (op.blocks[1] for op in block.walk() if op.name == "while"):
        reduced: set[Var] = set()
        for op in body.ops:
            if op.name in reductions.RULES or reduced.intersection(op.inputs):
                reduced.update(op.outputs)
            found.update(var for var in _positions(op) if var.size == 1 and var in reduced)
    return found


def _cold(block: Block) -> set[Var]:
    """The arrays that loops carry but touch only in short branches: they need no registers."""
    found: set[Var] = set()
    for op in reversed(list(block.walk())):  # inner loops first
        if op.name != "while":
            continue
        test, body = op.blocks
        makers = {var: inner for inner in body.ops for var in inner.outputs}
        hot = {var for inner in (*test.ops, *body.ops) for var in _hot_uses(inner, found)}
        for tested, carried, result, output in zip(
            test.params, body.params, body.results, op.outputs, strict=True
        ):
            kept = result in found or (result in makers and _is_short_branch(makers[result]))
            if kept and carried.size > _FEW and not hot & {tested, carried, result}:
                found |= {tested, carried, result, output}
    return found


def _scattered(block: Block) -> set[Var]:
    """The arrays that loops carry and that lanes change only at positions of their own.

    In registers each such write would blend every element, and most would be spilled anyway.
    """
    same: dict[Var, set[Var]] = {}
    for op in block.walk():
        for versions in _versions(op):
            merged = set(versions).union(*(same.get(var, ()) for var in versions))
            same |= dict.fromkeys(merged, merged)
    carried = {var for op in block.walk() if op.name == "while" for var in op.outputs}
    computed = {op.outputs[0] for op in block.walk() if op.name in POINTWISE}
    writes = [op for op in block.walk() if op.name in WRITES and op.inputs[0].size > _FEW_SCATTERED]
    by_lane = (same[op.inputs[0]] for op in writes if any(x.varying for x in _positions(op)))
    rewritten = (same[op.inputs[0]] for op in writes if op.inputs[0] in computed)
    return set().union(*(group for group in by_lane if group & carried)).difference(*rewritten)


def _versions(op: Op) -> Iterable[tuple[Var, ...]]:
    """Variables that are one array at different times."""
    if op.name == "while":
        test, body = op.blocks
        return zip(test.params, body.params, body.results, op.outputs, strict=True)
    if op.name == "cond":
        return zip(op.outputs, *(branch.results for branch in op.blocks), strict=True)
    return [(op.inputs[0], op.outputs[0])] if op.name in WRITES else []


def _positions(op: Op) -> list[Var]:
    if op.name.startswith("scatter"):
        return op.inputs[1:2]
    return op.inputs[1 + (op.name in WRITES) :] if op.name in {*indexing.RULES, *WRITES} else []


def _hot_uses(op: Op, found: set[Var]) -> list[Var]:
    if op.name == "while":
        starts = [x for x, y in zip(op.inputs, op.outputs, strict=True) if y not in found]
        return starts + op.uses[len(op.inputs) :]
    return [] if _is_short_branch(op) else op.uses


def _is_short_branch(op: Op) -> bool:
    return op.name == "cond" and sum(1 for b in op.blocks for _ in b.walk()) <= _SHORT_BRANCH
