"""Dot products, and products of matrices a tile at a time."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from jaxbandit.compiler.graph import Shape, Var
from jaxbandit.compiler.ir import indices
from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.indices import SHORTEST_ROW, Index, Position, as_value, varies
from jaxbandit.compiler.ir.tensors import CHEAP, Buffer, Lazy, Tensor, materialize
from jaxbandit.compiler.ir.values import BOOL, Value
from jaxbandit.compiler.ir.vectors import Ramp
from jaxbandit.compiler.rules.folding import LONGEST_CHAIN, Partial, Reduction, along_rows, merge
from jaxbandit.compiler.rules.functions import fma
from jaxbandit.compiler.rules.reductions import as_bits

_TILE_HEIGHT = 4


def dot_general(
    builder: Builder, out: Var, left: Tensor, right: Tensor, *, dimension_numbers: Any
) -> Tensor:
    contracted, batched = dimension_numbers
    if builder.rowwise and _packs_bits(left, right, out, dimension_numbers):
        return _words(builder, out, left)
    tiled = is_tiled(left.shape, right.shape, out.shape, dimension_numbers)
    if tiled and builder.rowwise and right.minor != len(right.shape) - 1:
        right = materialize(right, Var(right.shape, right.dtype))
    extents = tuple(left.shape[axis] for axis in contracted[0])
    shared, split = len(batched[0]), len(left.shape) - len(extents)
    operands = list(zip((left, right), contracted, batched, strict=True))
    add = operator.or_ if out.dtype == BOOL else operator.add

    def multiply_add(total: Partial, factors: Partial) -> Partial:
        a, b = factors
        if a.is_float:
            return (fma(a, b, total[0]),)
        return (add(a & b if out.dtype == BOOL else a * b, total[0]),)

    def places(index: Index, inner: Index) -> list[Index]:
        own = index[shared:split], index[split:]
        return [
            merge(len(x.shape), (summed, inner), (batch, index[:shared]), rest=free)
            for (x, summed, batch), free in zip(operands, own, strict=True)
        ]

    def factors(index: Index, inner: Index) -> Partial:
        pairs = zip((left, right), places(index, inner), strict=True)
        return tuple(x.at(place).astype(out.dtype) for x, place in pairs)

    if tiled:
        return _in_tiles(builder, out, extents[0], factors, multiply_add)
    reduction = Reduction(
        *(builder, extents, factors),
        combine=lambda a, b: (add(a[0], b[0]),),
        identity=(builder.constant(0, out.dtype),),
        varying=builder.varies(out),
        cheap=max(left.cost, right.cost) <= CHEAP,
        rounds=out.dtype.kind == "f",
        multiply_add=multiply_add,
    )

    def element(index: Index) -> Value:
        # What matters is how the operands lie that a vector of results reads across.
        pairs = zip(operands, places(index, (0,) * len(extents)), strict=True)
        crossed = [operand for operand, place in pairs if any(map(varies, place))] or operands
        by_rows = all(along_rows(x, summed) for x, summed, _ in crossed)
        return reduction.at(index, by_rows)[0]

    result = Lazy(builder, out, element, left, right)
    result.long |= reduction.is_long
    return result


def _packs_bits(left: Tensor, right: Tensor, out: Var, dimension_numbers: Any) -> bool:
    """Whether rows of zeros and ones are multiplied by 1, 2, 4, ..., which makes them bits."""
    if dimension_numbers != (((len(out.shape),), (0,)), ((), ())) or len(right.shape) != 1:
        return False
    if not (1 < right.size <= 32 and out.size and out.dtype.kind in "iu"):
        return False
    with left.builder.trial():
        places = [right.at((at,)) for at in range(right.size)]
        anywhere = [indices.any_below(left.builder, extent) for extent in out.shape]
        doubling = all(x.low == x.high == 2**at for at, x in enumerate(places))
        return doubling and as_bits(left, (*anywhere, 0)) is not None


def _words(builder: Builder, out: Var, rows: Tensor) -> Tensor:
    result = Buffer.allocate(builder, out)

    def pack(index: Index) -> None:
        bits = as_bits(rows, (*index, 0))
        assert bits is not None
        result.store(index, bits.astype(out.dtype))

    indices.each_row(builder, out.shape, pack)  # a loop, so that it reads as the trial did
    return result


def is_tiled(left: Shape, right: Shape, out: Shape, dimension_numbers: Any) -> bool:
    """Whether a product is of two matrices, with rows of the right one making rows of the result.

    Each of its sums is then taken in order. So this goes by the shapes, and not by the layout.
    """
    (summed, right_summed), (batch, right_batch) = dimension_numbers
    free = [axis for axis in range(len(right)) if axis not in (*right_summed, *right_batch)]
    if len(summed) != 1 or free != [len(right) - 1] or len(out) < len(batch) + 2:
        return False
    return left[summed[0]] > LONGEST_CHAIN and out[-2] >= _TILE_HEIGHT and out[-1] >= SHORTEST_ROW


def _in_tiles(
    builder: Builder,
    out: Var,
    length: int,
    factors: Callable[[Index, Index], Partial],
    multiply_add: Callable[[Partial, Partial], Partial],
) -> Tensor:
    """A tile of the result is summed in registers, so that each factor loaded is used often."""
    result, (*batch, height, width) = Buffer.allocate(builder, out), out.shape
    step = builder.width if builder.rowwise else 1
    span = step * builder.target.registers // (2 * _TILE_HEIGHT)

    def tile(outer: Index, columns: list[Position], rows: Sequence[Position]) -> None:
        places = [(*outer, row, column) for row in rows for column in columns]
        cells = [Cell(builder, out.dtype, builder.rowwise or builder.varies(out)) for _ in places]
        for cell in cells:
            cell.set(builder.constant(0, out.dtype))
        with builder.counting(length) as inner:
            for place, cell in zip(places, cells, strict=True):
                cell.set(multiply_add((cell.get(),), factors(place, (inner,)))[0])
        for place, cell in zip(places, cells, strict=True):
            result.store(place, cell.get())

    def panel(outer: Index, positions: Sequence[Position]) -> None:
        columns = [
            Ramp(as_value(builder, positions[at]), 1, min(len(positions) - at, step))
            if builder.rowwise
            else positions[at]
            for at in range(0, len(positions), step)
        ]
        indices.each_group(builder, height, _TILE_HEIGHT, functools.partial(tile, outer, columns))

    def matrix(outer: Index) -> None:
        indices.each_group(builder, width, span, functools.partial(panel, outer))

    indices.each_row(builder, tuple(batch), matrix)
    return result


RULES: dict[str, Callable[..., Tensor]] = {"dot_general": dot_general}
