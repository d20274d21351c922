"""How a block uses its arrays, which decides when the emitter works them out."""

from jaxbandit.compiler.graph import Block, Op, Var
from jaxbandit.compiler.rules.elementwise import CONVERSIONS, RULES
from jaxbandit.compiler.rules.indexing import update_of

POINTWISE = {*RULES, *CONVERSIONS}
TRIVIAL = {
    *("abs", "add", "and", "convert_element_type", "eq", "ge", "gt", "le", "lt", "max", "min"),
    *("mul", "ne", "neg", "not", "or", "select_n", "sub", "xor", "dynamic_slice"),
}
_REREADS = {"broadcast_in_dim", "cond", "dot_general", "gather", "tile", "while"}
_COMPARISONS = {"eq", "ge", "gt", "is_finite", "le", "lt", "ne"}


def steps(block: Block, joined: set[Op]) -> list[list[Op]]:
    """The ops in the order to write them, alone or as writes of one shape that may share a loop."""
    ordered: list[list[Op]] = []
    waiting: list[Op] = []
    for op in block.ops:
        joins = op in joined
        needed = any(write.outputs[0] in op.uses for write in waiting)
        if waiting and (needed or (joins and update_of(op).shape != update_of(waiting[0]).shape)):
            ordered.append(waiting)
            waiting = []
        if joins:
            waiting.append(op)
        else:
            ordered.append([op])
    return ordered + [waiting] * bool(waiting)


def read_twice(block: Block, ordered: list[list[Op]]) -> set[Var]:
    """The large arrays whose elements would be computed more than once if they stayed lazy."""
    readers: dict[Var, set[object]] = {var: {block} for var in block.results}
    for op, step in reversed([(op, ops) for ops in ordered for op in ops]):
        out = op.outputs[0]
        loops: set[object] = {step[0]}
        if op.name in POINTWISE and len(readers.get(out, ())) == 1:
            loops = readers[out]
        for var in op.uses:
            repeats = op.name in _REREADS and (op.name != "broadcast_in_dim" or var.size < out.size)
            repeats |= op.name in POINTWISE and var.size < out.size
            readers.setdefault(var, set()).update(loops, [None] * repeats)
    return {var for var, loops in readers.items() if len(loops) > 1}


def mark_only_compared(block: Block) -> None:
    """Mark the results that nothing reads but comparisons."""
    exact = set(block.results)
    for op in block.walk():
        exact.update(var for inner in op.blocks for var in inner.results)
        exact.update(() if op.name in _COMPARISONS else op.inputs)
    for op in block.walk():
        op.outputs[0].only_compared = op.outputs[0] not in exact
