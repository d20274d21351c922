"""Working out ahead what depends on nothing but a loop's counter, a turn in each slot of a vector.

It is done for scalars that all the lanes share, such as the logarithm of the counter. In the
rowwise layout that is every scalar, and so counter-based random bits too.
"""

from collections.abc import Callable, Collection, Sequence

from jaxbandit.compiler.graph import Block, Op, Var
from jaxbandit.compiler.ir.builder import Builder
from jaxbandit.compiler.ir.indices import as_value
from jaxbandit.compiler.ir.tensors import Buffer, Registers, Tensor, in_registers
from jaxbandit.compiler.ir.values import INT32, Value
from jaxbandit.compiler.ir.vectors import Ramp, slot_numbers
from jaxbandit.compiler.rules import rearranging
from jaxbandit.compiler.usage import POINTWISE, TRIVIAL

# These measure the longest chain of ops from the counter, in which a trivial op counts 1.
_FUNCTION, _WORTH_A_LOAD, _WORTH_A_BRANCH = 8, 12, 16


class Lookahead:
    """A loop's body in two parts. `rest` takes the carries, and then the `results` of the other."""

    def __init__(
        self, builder: Builder, body: Block, counter: int, start: Value, costly: set[Var]
    ) -> None:
        self._builder, self._counter, self._start = builder, counter, start
        rest = _needed(body.ops, body.results, costly)
        used = [*(var for op in rest for var in op.uses), *body.results]
        stored = [var for var in dict.fromkeys(used) if var in costly]
        self._ahead = Block([body.params[counter]], _needed(body.ops, stored, ()), stored)
        self.rest = Block([*body.params, *stored], rest, body.results)
        self._tables = [
            Buffer.scratch(builder, (var.size, builder.width), var.dtype, False) for var in stored
        ]

    @classmethod
    def of(
        cls, builder: Builder, body: Block, starts: dict[int, Value], in_memory: set[Var]
    ) -> "Lookahead | None":
        """For the first of the counters, given with their `starts`, that leads to enough work."""
        for at, start in starts.items():
            if builder.width == 1 or start.dtype != INT32:
                continue
            depths = _depths(builder, body, body.params[at], in_memory)
            if max(depths.values()) >= _WORTH_A_BRANCH:
                costly = {var for var, depth in depths.items() if depth > _WORTH_A_LOAD}
                return cls(builder, body, at, start, costly)
        return None

    def results(
        self, carries: Sequence[Tensor], call: Callable[[Block, list[Tensor]], list[Tensor]]
    ) -> list[Tensor]:
        """This turn's entries in the tables, which are filled again when they run out."""
        builder, counter = self._builder, carries[self._counter].at(())
        turn = ((counter - self._start) & builder.width - 1).within(0, builder.width - 1)
        with builder.only_if(turn.equal(0)):
            builder.mask = None  # the slots are turns here, and not lanes
            counters = Registers(builder, (), INT32, [slot_numbers(builder) + counter])
            for table, tensor in zip(self._tables, call(self._ahead, [counters]), strict=True):
                for at, value in enumerate(Registers.of(tensor).values):
                    table.store((at, Ramp(as_value(builder, 0), 1, builder.width)), value)
        return [
            Registers(builder, x.shape, x.dtype, [table.load((at, turn)) for at in range(x.size)])
            for table, x in zip(self._tables, self._ahead.results, strict=True)
        ]


def _depths(builder: Builder, body: Block, counter: Var, in_memory: set[Var]) -> dict[Var, int]:
    """What can be worked out ahead, and how long each takes. Memory has no room for turns."""
    depths, changing = {counter: 0}, body.defined
    for op in body.ops:
        variables = op.inputs + op.outputs
        scalars = all(in_registers(builder, x.shape) and not builder.varies(x) for x in variables)
        scalars &= in_memory.isdisjoint(variables)
        known = all(var in depths or var not in changing for var in op.inputs)
        if scalars and known and (op.name in POINTWISE or op.name in rearranging.RULES):
            own = 0 if op.name not in POINTWISE else 1 if op.name in TRIVIAL else _FUNCTION
            depths[op.outputs[0]] = own + max((depths.get(x, 0) for x in op.inputs), default=0)
    return depths


def _needed(ops: list[Op], results: list[Var], given: Collection[Var]) -> list[Op]:
    wanted, kept = set(results), []
    for op in reversed(ops):
        if any(var in wanted and var not in given for var in op.outputs):
            wanted.update(op.uses)
            kept.append(op)
    return kept[::-1]
