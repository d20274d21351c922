"""Control flow: branches and loops, and the lanes that are active in them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxbandit.compiler.graph import Var
from jaxbandit.compiler.ir.scratch import Scratch
from jaxbandit.compiler.ir.values import INT32, Arithmetic, Value, Writer, select
from jaxbandit.compiler.ir.vectors import as_integer, extract


class Machine(Arithmetic, Protocol):
    """What writing code needs to know of a target."""

    pointer: str
    store_of_blend: str
    alignment: int
    poll_period: int

    @property
    def width(self) -> int: ...
    @property
    def group(self) -> int: ...
    @property
    def rowwise(self) -> bool: ...
    @property
    def registers(self) -> int: ...
    def stride(self, varying: bool) -> int: ...


class Guess(NamedTuple):
    old: Value  # the position that was guessed
    wrong: Value  # whether any lane has another
    new: Value  # the first lane's position


class Builder(Writer):
    """The body of one LLVM function, which has a parameter `%stop` and ends at a label `done`.

    A value is *uniform*, a scalar, or *varying*, a vector. A vector holds one element of several
    lanes or, in the *rowwise* layout, neighbouring elements of one lane. Nothing here makes
    poison: shifts, divisions, conversions and indices are all guarded by those who ask for them.
    """

    target: Machine

    def __init__(self, target: Machine) -> None:
        super().__init__(target.width)
        self.target, self.rowwise = target, target.rowwise
        self.mask: Value | None = None  # the lanes that are really in this branch or loop
        self.loads: list[tuple[Any, str]] | None = None  # noted during a `trial`
        self.scratch = Scratch(self, target.alignment)
        self._turns = Cell(self, INT32, varying=False)  # of all the loops that poll
        self._turns.set(self.constant(0, INT32))

    def varies(self, var: Var) -> bool:
        """Whether each element of an array is a vector of lanes."""
        return var.varying and self.target.group > 1

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Code that may not run, so that nothing after it can reuse its values."""
        known, mask = self.known, self.mask
        self.known = dict(known)
        yield
        self.known, self.mask = known, mask

    @contextlib.contextmanager
    def trial(self) -> Iterator[list[tuple[Any, str]]]:
        """Code that is thrown away. It yields a list of each load's storage and offset."""
        lines, self.lines, self.loads = self.lines, [], []
        with self.scope():
            yield self.loads
        self.lines, self.loads = lines, None

    @contextlib.contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        """A branch, skipped unless `condition` holds in some lane."""
        end = self.name("end")
        with self.scope():
            self.leave_unless(condition, end)
            yield
        self.start_block(end)

    def either(self, test: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        """Two branches on a uniform test."""
        other, end = self.name("else"), self.name("end")
        with self.scope():
            self.leave_unless(test, other)
            then()
        self.lines += [f"br label %{end}", f"{other}:"]
        with self.scope():
            otherwise()
        self.start_block(end)

    @contextlib.contextmanager
    def loop(self) -> Iterator[str]:
        """An endless loop. It yields the label to give `leave_unless`."""
        head, end = self.name("loop"), self.name("end")
        self.start_block(head)
        with self.scope(), self.scratch.loop():
            yield end
        self.lines += [f"br label %{head}", f"{end}:"]

    @contextlib.contextmanager
    def counting(self, count: int | Value) -> Iterator[Value]:
        """A loop whose uniform counter goes from 0 to `count` − 1."""
        most = count.high if isinstance(count, Value) else count
        if count == 1:
            yield self.constant(0, INT32)
            return
        cell = Cell(self, INT32, varying=False)
        cell.set(self.constant(0, INT32))
        with self.loop() as end:
            counter = cell.get()
            self.leave_unless(counter < count, end)
            cell.set(counter + 1)
            yield counter.within(0, max(most - 1, 0))

    def leave_unless(self, condition: Value, label: str) -> None:
        """Jump to `label` if `condition` holds in no active lane. Otherwise narrow the mask."""
        if condition.varying:
            condition = self.mask = condition if self.mask is None else condition & self.mask
            condition = as_integer(condition).not_equal(0)
        onward = self.name("on")
        self.lines += [f"br {condition.typed}, label %{onward}, label %{label}", f"{onward}:"]

    def keep_branch(self) -> None:
        """Stop LLVM from running this branch always and selecting its results."""
        self.lines.append('call void asm sideeffect "", ""()')

    def guess(self, position: Value) -> Guess:
        """Guess that a position is, in every lane, what it was the last time that this code ran.

        The test is a branch, so a processor goes on with the guess before it has the position.
        """
        if (key := (Guess, position.name, position.dtype)) not in self.known:
            cell = Cell(self, position.dtype, varying=False)
            with self.back_at(self.entry):
                cell.set(position.like(position.low))
            old = cell.get().within(position.low, position.high)
            # Assembly hides from LLVM that the two are equal, or it would drop the branch.
            hidden = self.perform(f'call {old.type} asm "", "=r,0"({old.typed})')
            wrong = position.not_equal(Value(self, hidden, old.dtype, False))
            wrong = as_integer(wrong).not_equal(0) if wrong.varying else wrong
            with self.only_if(wrong):
                self.keep_branch()
                cell.set(extract(position, 0))
            self.known[key] = Guess(old, wrong, cell.get().within(position.low, position.high))
        return self.known[key]

    def poll(self) -> None:
        """Return from the function, with its outputs unfinished, if the stop flag is set."""
        turns = self._turns.get() + 1
        self._turns.set(turns)
        with self.only_if((turns & (self.target.poll_period - 1)).equal(0)):
            flag = self.perform(f"load volatile i32, {self.target.pointer} %stop, align 4")
            self.leave_unless(Value(self, flag, INT32, False).equal(0), "done")


class Cell:
    """A mutable value, which LLVM turns into registers."""

    def __init__(self, builder: Builder, dtype: np.dtype, varying: bool) -> None:
        self.builder, self.dtype, self.varying = builder, dtype, varying
        self.type, self.pointer = builder.type(dtype, self.varying), builder.name()
        builder.entry.append(f"{self.pointer} = alloca {self.type}")

    def get(self) -> Value:
        name = self.builder.perform(f"load {self.type}, ptr {self.pointer}")
        return Value(self.builder, name, self.dtype, self.varying)

    def set(self, value: Value, mask: Value | None = None) -> None:
        if mask is not None and self.varying:
            value = select(mask, value, self.get())
        self.builder.lines.append(f"store {value.spread(self.varying).typed}, ptr {self.pointer}")
