"""Walks a graph and writes its code, deciding which arrays are stored and which are reused."""

from collections.abc import Iterable, Sequence
from typing import TypeGuard

from jaxbandit.compiler import usage
from jaxbandit.compiler.expansions import check_parameters
from jaxbandit.compiler.graph import Block, Op, Unsupported, Var, counters
from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.indices import Index
from jaxbandit.compiler.ir.tensors import (
    CHEAP,
    Buffer,
    Lazy,
    Registers,
    Tensor,
    Vector,
    in_registers,
    materialize,
)
from jaxbandit.compiler.ir.values import BOOL, Value
from jaxbandit.compiler.lookahead import Lookahead
from jaxbandit.compiler.placement import Placement
from jaxbandit.compiler.rules import elementwise, indexing, products, rearranging, reductions
from jaxbandit.compiler.slots import MemorySlot, RegisterSlot, Slot, assign

_RULES = {**rearranging.RULES, **indexing.RULES, **products.RULES, **reductions.RULES}
_COSTLY = 4
_BRIEF = 4096  # turns of a loop that need not look at the stop flag
_DEEPEST = 400  # keeps the recursion through lazy arrays within Python's limit


class Emitter:
    def __init__(self, builder: Builder, given: dict[Var, Tensor], placement: Placement) -> None:
        self.builder, self._placement = builder, placement
        self.live = given  # every array that is still to be read
        self._inputs = {var for var, tensor in given.items() if isinstance(tensor, Buffer)}

    def run(self, block: Block, expiring: Iterable[Var]) -> list[Tensor]:
        """Write a block's code. Of what it is given, it may forget or overwrite the `expiring`."""
        steps = usage.steps(block, self._placement.joined)
        last_use = {var: op for step in steps for op in step for var in op.uses}
        mortal = {*expiring, *(var for op in block.ops for var in op.outputs)}
        transient = mortal - set(block.results)
        self._forget(var for var in transient if var not in last_use)
        read_twice = usage.read_twice(block, steps)
        for step in steps:
            dying = [{v for v in op.uses if v in transient and last_use[v] is op} for op in step]
            written = self._write_in_place(step, set().union(*dying))
            for op, dead in zip(step, dying, strict=True):
                outputs = [written[op]] if written else self._emit(op, dead, mortal)
                self._forget(dead)
                for var, tensor in zip(op.outputs, outputs, strict=True):
                    if var in last_use or var not in transient:
                        self.live[var] = self._settle(tensor, var, var in read_twice)
        results = [self.live[var] for var in block.results]
        self._forget(mortal)
        return results

    def _call(self, block: Block, arguments: list[Tensor]) -> list[Tensor]:
        self.live.update(zip(block.params, arguments, strict=True))
        return self.run(block, block.params)

    def _forget(self, variables: Iterable[Var]) -> None:
        for var in variables:
            self.live.pop(var, None)

    def _fits(self, var: Var) -> bool:
        """Whether an array is kept in registers."""
        if Vector.suits(self.builder, var.shape):
            return True
        return in_registers(self.builder, var.shape) and var not in self._placement.in_memory

    def _loaded(self, tensor: Tensor) -> Registers | Vector:
        return (Vector if Vector.suits(self.builder, tensor.shape) else Registers).of(tensor)

    def _settle(self, tensor: Tensor, var: Var, read_twice: bool) -> Tensor:
        if var in self._placement.guessed:
            value = self.builder.guess(tensor.at((0,) * len(var.shape))).new
            return Registers(self.builder, var.shape, var.dtype, [value])
        if tensor.stays_lazy:
            return tensor
        if self._fits(var):
            if tensor.long and var.size > 2 and in_registers(self.builder, var.shape):
                tensor = materialize(tensor, var)
            return tensor if isinstance(tensor, Registers) else self._loaded(tensor)
        if tensor.cost > (CHEAP if read_twice else _DEEPEST):
            return materialize(tensor, var)
        return tensor

    def _emit(self, op: Op, dying: set[Var], local: set[Var]) -> Sequence[Tensor]:
        if op.name == "while":
            return self._loop(op, dying)
        if op.name == "cond":
            return self._branch(op, dying)
        inputs, out = [self.live[var] for var in op.inputs], op.outputs[0]
        if op.name in indexing.WRITES:
            return [self._write(op, dying, local)]
        if op.name in usage.POINTWISE:
            result = self._pointwise(op, inputs)
        elif op.name in _RULES:
            check_parameters(op.name, _RULES[op.name], op.params)
            result = _RULES[op.name](self.builder, out, *inputs, **op.params)
        else:
            raise Unsupported(f"the operation `{op.name}`")
        if isinstance(result, Lazy) and op.name not in rearranging.RULES:
            result.cost += 1 if op.name in usage.TRIVIAL else _COSTLY
        return [result]

    def _pointwise(self, op: Op, inputs: list[Tensor]) -> Tensor:
        out, rule = op.outputs[0], elementwise.RULES.get(op.name)
        if rule:
            check_parameters(op.name, rule, op.params)
        elif op.params or inputs[0].shape != out.shape:
            raise Unsupported(f"this form of `{op.name}`")

        def element(index: Index) -> Value:
            values = [
                x.at(p if n > 1 else 0 for p, n in zip(index, x.shape, strict=False))
                for x in inputs
            ]
            if not rule:
                return elementwise.CONVERSIONS[op.name](values[0], out.dtype)
            result = rule(*values, **op.params)
            if result.dtype != out.dtype:
                raise Unsupported(f"`{op.name}` from {values[0].dtype} to {out.dtype}")
            return result

        result = Lazy(self.builder, out, element, *inputs)
        elsewhere = (x.displaced if x.shape == out.shape else x.reads for x in inputs)
        result.displaced = frozenset().union(*elsewhere)
        # Hoisted out of every loop, a converted input would hold registers through them all.
        result.stays_lazy = not rule and op.inputs[0] in self._inputs
        return result

    def _write(self, op: Op, dying: set[Var], local: set[Var]) -> Tensor:
        rule, out, operand = indexing.WRITES[op.name], op.outputs[0], self.live[op.inputs[0]]
        check_parameters(op.name, rule, op.params)
        in_memory = not all(map(self._fits, op.inputs))
        if in_memory and isinstance(operand, Buffer) and op.inputs[0] in dying:
            self._detach(operand, op.inputs[0], local)
        others = [self.live[var] for var in op.inputs[1:]]
        self._forget(dying)
        if not out.size:
            return operand
        target = self._own(operand, out, others) if in_memory else self._loaded(operand)
        return rule(target, *others, **op.params).apply()

    def _write_in_place(self, ops: list[Op], dying: set[Var]) -> dict[Op, Tensor]:
        """The results of writes whose new values come from the old, if one loop can make them."""
        if ops[0] not in self._placement.joined:
            return {}
        buffers: dict[Op, Buffer] = {}
        for op in ops:
            operand = self.live[op.inputs[0]]
            if not (operand.size and self._may_change(operand, op.outputs[0])):
                return {}
            check_parameters(op.name, indexing.WRITES[op.name], op.params)
            buffers[op] = operand
        storages = {buffer.storage for buffer in buffers.values()}
        lasting = (tensor for var, tensor in self.live.items() if var not in dying)
        if len(storages) < len(ops) or any(storages & tensor.reads for tensor in lasting):
            return {}
        patches = [
            indexing.WRITES[op.name](
                buffer, *(self.live[var] for var in op.inputs[1:]), **op.params
            )
            for op, buffer in buffers.items()
        ]
        if not indexing.apply_together(self.builder, patches):
            return {}
        return {op: buffer.afresh() for op, buffer in buffers.items()}

    def _detach(self, buffer: Buffer, owner: Var, local: set[Var]) -> None:
        """Copy the parts of a buffer that are still to be read, if that spares copying it all."""
        readers = {v for v, x in self.live.items() if buffer.storage in x.reads and v is not owner}
        if readers <= local and sum(var.size for var in readers) < buffer.size:
            for var in [var for var in self.live if var in readers]:
                self.live[var] = materialize(self.live[var], var)

    def _own(self, tensor: Tensor, like: Var, others: Sequence[Tensor]) -> Buffer:
        """`tensor` in memory that may be changed: its own if nothing else still reads that."""
        unread = not any(tensor.reads & x.reads for x in (*self.live.values(), *others))
        return tensor if unread and self._may_change(tensor, like) else materialize(tensor, like)

    def _may_change(self, tensor: Tensor, like: Var) -> TypeGuard[Buffer]:
        varying = self.builder.varies(like)
        return (
            isinstance(tensor, Buffer)
            and tensor.storage.writable
            and tensor.storage.varying == varying
            # Lanes outside the mask share uniform memory.
            and (varying or self.builder.mask is None)
        )

    def _slots(self, variables: Sequence[Var], tensors: list[Tensor]) -> list[Slot]:
        """Slots that start out as `tensors`."""
        slots: list[Slot] = []
        for number, (var, tensor) in enumerate(zip(variables, tensors, strict=True)):
            if self._fits(var):
                slots.append(slot := RegisterSlot(self.builder, var))
                slot.write(tensor, None)
            else:  # the last to read some memory takes it over, when the others have their copies
                slots.append(MemorySlot(var, self._own(tensor, var, tensors[number + 1 :])))
        return slots

    def _loop(self, op: Op, dying: set[Var]) -> list[Tensor]:
        builder, (test, body) = self.builder, op.blocks
        starts = [self.live[var] for var in op.inputs]
        self._forget(dying - {*test.captured, *body.captured})
        slots = self._slots(body.params, starts)
        ends = {at: end for at, end in counters(op).items() if not builder.varies(body.params[at])}
        firsts = {at: starts[at].at(()) for at in ends}
        ranges = {
            at: range(firsts[at].low, self.live[end].at(()).high) for at, end in ends.items() if end
        }
        brief = any(turns.stop - turns.start <= _BRIEF for turns in ranges.values())
        ahead = Lookahead.of(builder, body, firsts, self._placement.in_memory)
        running = Cell(builder, BOOL, builder.varies(test.results[0]))
        running.set(builder.constant(1, BOOL))
        with builder.loop() as end:
            carries = [slot.read() for slot in slots]
            self.live.update(zip(test.params, carries, strict=True))
            if running.varying:  # a lane that has left must not come back, nor hold up the test
                builder.leave_unless(running.get(), end)
            go_on = self.run(test, ())[0].at(()).spread(running.varying)
            self._forget(test.params)
            builder.leave_unless(go_on, end)
            # After the test, so that a loop that is seldom entered does not pay.
            if not brief or any(inner.name == "while" for inner in body.walk()):
                builder.poll()
            if running.varying and builder.mask is not None:
                running.set(builder.mask)
            for at, turns in ranges.items():
                carries[at] = _within(carries[at], turns)
            if ahead:
                carries += ahead.results(carries, self._call)
            assign(builder, slots, self._call(ahead.rest if ahead else body, carries))
        return [slot.read() for slot in slots]

    def _branch(self, op: Op, dying: set[Var]) -> list[Tensor]:
        builder, last = self.builder, len(op.blocks) - 1
        which, before = self.live[op.inputs[0]].at(()), dict(self.live)
        # The first branch written lends its results as slots, so one that passes its operands
        # through costs nothing. Lanes never see each other's elements, so each may reuse them.
        order = sorted(range(last + 1), key=lambda number: len(op.blocks[number].ops))
        slots: list[Slot] = []
        for number in order:
            self.live, block = dict(before), op.blocks[number]
            if not slots and not block.ops:
                slots = self._slots(op.outputs, self.run(block, dying))
                continue
            slots = slots or self._blank_slots(op.outputs)
            taken = (which >= number) | (number == 0)
            with builder.only_if(taken & ((which <= number) | (number == last))):
                assign(builder, slots, self.run(block, dying))
        return [slot.read() for slot in slots]

    def _blank_slots(self, variables: Sequence[Var]) -> list[Slot]:
        return [
            RegisterSlot(self.builder, var)
            if self._fits(var)
            else MemorySlot(var, Buffer.allocate(self.builder, var))
            for var in variables
        ]


def _within(counter: Tensor, turns: range) -> Tensor:
    """A counter that knows its bounds, which spares indices their clamps."""
    value = counter.at(()).within(turns.start, turns.stop - 1) if turns else counter.at(())
    return Registers(counter.builder, (), value.dtype, [value])
