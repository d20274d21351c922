"""Positions in arrays, and loops over them."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import numpy as np

from jaxbandit.compiler.graph import Shape
from jaxbandit.compiler.ir.builder import Builder
from jaxbandit.compiler.ir.values import BOOL, INT32, Value, select
from jaxbandit.compiler.ir.vectors import Ramp

Position = int | Value
Index = tuple[Position, ...]
"""A position on each axis. Whoever makes one keeps it in range, in every slot of a vector."""

SHORTEST_ROW = 6
"""The fewest elements that are worth a vector."""
_MOST_BLENDED = 24  # elements; on Zen 5 a gather or scatter takes as long as blending so many
_UNROLLED, _UNROLLED_IN_LOOPS = 32, 12


def settled(position: Position) -> Position:
    """A Python integer, if the position is known now."""
    if isinstance(position, Value):
        return position.low if position.is_constant else position
    return int(position)


def as_value(builder: Builder, position: Position) -> Value:
    return position if isinstance(position, Value) else builder.constant(position, INT32)


def identify(position: Position) -> Any:
    """Something that is equal for positions that are known to be."""
    if isinstance(position, Ramp):
        return position.start.name, position.step, position.count
    return position.name if isinstance(position, Value) else position


def any_below(builder: Builder, extent: int) -> Position:
    """A position that stands for every one, in code that is only a `trial`."""
    return Value(builder, builder.name(), INT32, False, 0, extent - 1) if extent > 1 else 0


def varies(position: Position) -> TypeGuard[Value]:
    return isinstance(position, Value) and position.varying


def by_lane(builder: Builder, index: Index) -> bool:
    """Whether the lanes of a vector may want different elements."""
    return not builder.rowwise and any(varies(p) and not isinstance(p, Ramp) for p in index)


def few_choices(builder: Builder, index: Index, shape: Shape) -> bool:
    """Whether blending every element that the lanes may want beats gathering."""
    extents = (extent for position, extent in zip(index, shape, strict=True) if varies(position))
    return by_lane(builder, index) and math.prod(extents) <= _MOST_BLENDED


def offset(index: Sequence[Position], shape: Shape) -> Any:
    total: Position = 0
    for position, extent in zip(index, shape, strict=True):
        total = total * extent + position
    return total


def row_axis(shape: Shape) -> int:
    """The axis along which neighbours in memory lie: the last that has more than one element."""
    return max((axis for axis, extent in enumerate(shape) if extent > 1), default=len(shape) - 1)


def has_rows(shape: Shape) -> bool:
    """Whether the rowwise layout takes an array of this shape a vector at a time."""
    return bool(shape) and all(shape) and shape[row_axis(shape)] >= SHORTEST_ROW


def candidates(
    index: Index, shape: Shape, expand: Callable[[Position], bool]
) -> list[tuple[Index, Value]]:
    """Every index that the positions to `expand` can stand for, each with when it does."""
    axes = [
        a for a, position in enumerate(index) if isinstance(position, Value) and expand(position)
    ]
    moving: list[Any] = [index[axis] for axis in axes]
    ranges = [
        range(max(position.low, 0), min(position.high + 1, shape[axis]))
        for axis, position in zip(axes, moving, strict=True)
    ]
    found = []
    for numbers in itertools.product(*ranges):
        candidate, hit = list(index), moving[0].builder.constant(1, BOOL)
        for axis, position, number in zip(axes, moving, numbers, strict=True):
            candidate[axis], hit = number, hit & position.equal(number)
        found.append((tuple(candidate), hit))
    return found


def choose(
    at: Callable[[Index], Value], index: Index, shape: Shape, expand: Callable[[Position], bool]
) -> Value:
    """The element at `index`, by a tree of selections on the bits of the positions to `expand`."""
    axis = next((a for a, p in enumerate(index) if isinstance(p, Value) and expand(p)), None)
    if axis is None:
        return at(index)
    position: Any = index[axis]

    def among(first: int, count: int) -> Value:
        if count == 1:
            return choose(at, (*index[:axis], first, *index[axis + 1 :]), shape, expand)
        half = count // 2
        if first + half > min(position.high, shape[axis] - 1):
            return among(first, half)
        if first + half <= position.low:
            return among(first + half, half)
        return select((position & half).equal(0), among(first, half), among(first + half, half))

    return among(0, 1 << (shape[axis] - 1).bit_length())


def if_lanes_agree(builder: Builder, index: Index, access: Callable[[Index], None]) -> None:
    """Run `access` at an index, or at a uniform one while all the lanes stay at one position."""
    if not by_lane(builder, index):
        access(index)
        return
    guesses = {axis: builder.guess(p) for axis, p in enumerate(index) if varies(p)}
    wrong = functools.reduce(operator.or_, (guess.wrong for guess in guesses.values()))
    guessed = tuple(guesses[a].old if a in guesses else p for a, p in enumerate(index))
    builder.either(wrong, lambda: access(index), lambda: access(guessed))


def each(builder: Builder, shape: Shape, body: Callable[[Index], Any], long: bool = False) -> None:
    """Run `body` at every index, or in the rowwise layout at ramps that cover each row."""
    if builder.rowwise and has_rows(shape):
        each_ramp(builder, shape, body)
    else:
        (each_row if long else each_element)(builder, shape, body)


def each_element(
    builder: Builder, shape: Shape, body: Callable[[Index], Any], outer: Index = ()
) -> None:
    """Run `body` at every index in order: unrolled if there are few, and otherwise in loops."""
    if math.prod(shape) <= (_UNROLLED_IN_LOOPS if outer else _UNROLLED):
        for index in np.ndindex(shape):
            body(outer + index)
        return
    with builder.counting(shape[0]) as position:
        each_element(builder, shape[1:], body, (*outer, position))


def each_row(
    builder: Builder, shape: Shape, body: Callable[[Index], Any], outer: Index = ()
) -> None:
    """Run `body`, which is too long to repeat, at every index in order."""
    if not shape:
        body(outer)
        return
    with builder.counting(shape[0]) as position:
        each_row(builder, shape[1:], body, (*outer, position))


def each_ramp(builder: Builder, shape: Shape, body: Callable[[Index], Any]) -> None:
    axis = row_axis(shape)
    turns, left_over = divmod(shape[axis], builder.width)

    def along(outer: Index) -> None:
        def take(start: Position, count: int) -> None:
            body((*outer, Ramp(as_value(builder, start), 1, count), *[0] * len(shape[axis + 1 :])))

        if turns:
            with builder.counting(turns) as turn:
                take(turn * builder.width, builder.width)
        if left_over:
            take(turns * builder.width, left_over)

    each_row(builder, shape[:axis], along)


def each_group(
    builder: Builder, count: int, size: int, body: Callable[[Sequence[Position]], Any]
) -> None:
    """Run `body` on the positions below `count` in order, `size` of them in each turn of a loop."""
    turns, left_over = divmod(count, size)
    if turns:
        with builder.counting(turns) as turn:
            body([turn * size + position for position in range(size)])
    if left_over:
        body(range(count - left_over, count))
