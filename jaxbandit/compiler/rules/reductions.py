"""Sums, maxima and their running forms."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.compiler.graph import Var
from jaxbandit.compiler.ir import indices
from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.indices import Index, Position, as_value, has_rows, row_axis, varies
from jaxbandit.compiler.ir.tensors import (
    CHEAP,
    SMALL,
    Buffer,
    Lazy,
    Registers,
    Tensor,
    Vector,
    materialize,
)
from jaxbandit.compiler.ir.values import BOOL, Value, limits, select
from jaxbandit.compiler.ir.vectors import Ramp, as_integer, shuffle
from jaxbandit.compiler.rules.elementwise import COMBINERS
from jaxbandit.compiler.rules.folding import Partial, Reduction, along_rows, merge

_INTRINSICS = {"and": "and", "or": "or", "sum": "add", "xor": "xor"}


def _reducing(
    builder: Builder,
    out: Var,
    x: Tensor,
    axes: Sequence[int],
    lift: Callable[[Value, Index], Partial],
    finish: Callable[..., Value],
    **how: Any,
) -> Tensor:
    def term(index: Index, inner: Index) -> Partial:
        return lift(x.at(merge(len(x.shape), (axes, inner), rest=index)), inner)

    extents = tuple(x.shape[axis] for axis in axes)
    reduction = Reduction(
        builder, extents, term, varying=builder.varies(out), cheap=x.cost <= CHEAP, **how
    )
    result = Lazy(builder, out, lambda index: finish(*reduction.at(index, along_rows(x, axes))), x)
    result.long |= reduction.is_long
    return result


def _identity(builder: Builder, kind: str, dtype: np.dtype) -> Value:
    lowest, highest = limits(dtype)
    return builder.constant(
        {"and": -1, "max": lowest, "min": highest, "prod": 1}.get(kind, 0), dtype
    )


def reduce(kind: str, builder: Builder, out: Var, x: Tensor, *, axes: Sequence[int]) -> Tensor:
    identity, combine, is_float = (
        _identity(builder, kind, x.dtype),
        COMBINERS[kind],
        x.dtype.kind == "f",
    )
    if is_float and kind in ("max", "min"):
        return _extreme(kind, builder, out, x, axes)
    if kind == "sum" and out.size == 1 and (bits := _one_word(x)):
        return Lazy(builder, out, lambda _: bits.intrinsic("ctpop").astype(out.dtype))
    return _reducing(
        *(builder, out, x, axes),
        lift=lambda value, _: (value,),
        finish=lambda total: total + 0 if kind == "sum" else total,  # as in XLA, never −0
        combine=lambda a, b: (combine(a[0], b[0]),),
        identity=(identity,),
        rounds=is_float,
        intrinsics=("" if is_float else _INTRINSICS.get(kind, ""),),
    )


def _one_word(x: Tensor) -> Value | None:
    """A whole array as bits, which are quick to count, if it is one short row."""
    is_row = x.builder.rowwise and has_rows(x.shape) and x.size == max(x.shape) <= 64
    return as_bits(x, (0,) * len(x.shape)) if is_row else None


def as_bits(x: Tensor, index: Index) -> Value | None:
    """The row through `index` as the bits of one word, if it can hold only zeros and ones."""
    builder, axis = x.builder, row_axis(x.shape)
    length = x.shape[axis]
    if x.dtype.kind not in "iu" or x.long:
        return None
    bits = builder.constant(0, word := np.dtype("uint32" if length <= 32 else "uint64"))
    for start in range(0, length, builder.width):
        ramp = Ramp(as_value(builder, start), 1, min(length - start, builder.width))
        part = x.at((*index[:axis], ramp, *index[axis + 1 :]))
        if part.low < 0 or part.high > 1:
            return None
        bits |= as_integer(part.astype(BOOL)).astype(word).instruction("shl", start)
    return bits & 2**length - 1


def _extreme(kind: str, builder: Builder, out: Var, x: Tensor, axes: Sequence[int]) -> Tensor:
    """Watching NaN and signs on the side lets each comparison be the processor's max or min.

    A maximum is negative if all the terms are, and a minimum if any is, which settles ±0.
    """
    beats, signs = (operator.gt, "and") if kind == "max" else (operator.lt, "or")
    whole = np.dtype(f"int{8 * x.dtype.itemsize}")

    def combine(a: Partial, b: Partial) -> Partial:
        return select(beats(a[0], b[0]), a[0], b[0]), a[1] | b[1], COMBINERS[signs](a[2], b[2])

    def finish(best: Value, any_nan: Value, sign: Value) -> Value:
        if not out.only_compared:
            best = best.intrinsic("copysign", sign.view(x.dtype))
        return select(any_nan, best.like(math.nan), best)

    return _reducing(
        *(builder, out, x, axes),
        lift=lambda value, _: (value, value.is_nan(), value.view(whole)),
        finish=finish,
        combine=combine,
        identity=tuple(
            _identity(builder, *pair) for pair in ((kind, x.dtype), ("or", BOOL), (signs, whole))
        ),
        intrinsics=("", "or", signs),
    )


def arg_reduce(kind: str, builder: Builder, out: Var, x: Tensor, *, axes: Sequence[int]) -> Tensor:
    """As in JAX, the first NaN wins, and otherwise the first of equals."""
    beats = operator.gt if kind == "max" else operator.lt

    def better(a: Partial, b: Partial) -> Value:
        return beats(a[0], b[0]) | (a[0].is_nan() & ~b[0].is_nan())

    def pick(second: Value, a: Partial, b: Partial) -> Partial:
        return select(second, b[0], a[0]), select(second, b[1], a[1])

    return _reducing(
        *(builder, out, x, axes),
        lift=lambda value, index: (value, as_value(builder, index[0])),
        finish=lambda _, position: position.within(0, x.shape[axes[0]] - 1).astype(out.dtype),
        combine=lambda a, b: pick(better(b, a), a, b),
        unordered=lambda a, b: pick(better(b, a) | (~better(a, b) & (b[1] < a[1])), a, b),
        identity=(_identity(builder, kind, x.dtype), as_value(builder, 0)),
    )


def cumulative(
    kind: str, builder: Builder, out: Var, x: Tensor, *, axis: int, reverse: bool
) -> Tensor:
    combine, identity = COMBINERS[kind], _identity(builder, kind, out.dtype)
    length, lines = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
    in_vectors = builder.rowwise and has_rows(x.shape)
    in_rows = in_vectors and axis == row_axis(x.shape)

    def along(line: Index, step: Any) -> Index:
        return merge(len(x.shape), ([axis], (length - 1 - step if reverse else step,)), rest=line)

    if in_rows and not reverse and kind == "sum" and (bits := _one_word(x)):

        def count(index: Index) -> Value:
            later = bits.bits - 1 - as_value(builder, index[axis])
            return (
                bits.instruction("shl", later.astype(bits.dtype))
                .intrinsic("ctpop")
                .astype(out.dtype)
            )

        counts = Lazy(builder, out, count)
        counts.stays_lazy = True  # so that the total comes straight from the word
        return counts
    if in_rows and not reverse and (out.dtype.kind != "f" or kind in ("max", "min")):
        return _scan_rows(builder, out, x, combine, identity)
    if in_rows and x.cost:
        x = materialize(x, out)
    if out.size <= SMALL and (in_rows or not in_vectors):
        values: Any = np.empty(out.shape, object)
        for line in np.ndindex(lines):
            total = identity
            for index in (along(line, step) for step in range(length)):
                total = values[index] = combine(total, x.at(index))
        return Registers(builder, out.shape, out.dtype, list(values.flat))
    result = Buffer.allocate(builder, out)

    def accumulate(line: Index) -> None:
        cell = Cell(builder, out.dtype, builder.varies(out) or any(map(varies, line)))

        def take_in(steps: Sequence[Position]) -> None:
            for index in (along(line, step) for step in steps):
                cell.set(combine(cell.get(), x.at(index)))
                result.store(index, cell.get())

        cell.set(identity)
        indices.each_group(builder, length, 4 if x.cost <= CHEAP else 1, take_in)

    if in_vectors and not in_rows:
        indices.each_ramp(builder, lines, accumulate)
    else:
        indices.each_element(builder, lines, accumulate)
    return result


def _scan_rows(
    builder: Builder, out: Var, x: Tensor, combine: Callable[[Value, Value], Value], identity: Value
) -> Tensor:
    """Running totals along the rows, in four steps a vector. The order must not matter."""
    width, axis = builder.width, row_axis(x.shape)

    def scanned(vector: Value) -> Value:
        for apart in (1, 2, 4, 8):
            if apart < x.shape[axis]:
                earlier = shuffle(identity, vector, range(width - apart, 2 * width - apart))
                vector = combine(earlier, vector)
        return vector

    if Vector.suits(builder, out.shape):
        return Vector(builder, out.shape, scanned(Vector.of(x).value))
    result, before = Buffer.allocate(builder, out), Cell(builder, out.dtype, True)

    def along(line: Index) -> None:
        def take_in(rest: Index) -> None:
            own, earlier = scanned(x.at((*line, *rest))), before.get()
            result.store((*line, *rest), combine(earlier, own))
            before.set(combine(earlier, shuffle(own, own, [width - 1] * width)))

        before.set(identity)
        indices.each_ramp(builder, x.shape[axis:], take_in)

    indices.each_row(builder, x.shape[:axis], along)
    return result


RULES: dict[str, Callable[..., Tensor]] = {
    **{f"arg{kind}": functools.partial(arg_reduce, kind) for kind in ("max", "min")},
    **{f"cum{kind}": functools.partial(cumulative, kind) for kind in ("max", "min", "prod", "sum")},
    **{f"reduce_{kind}": functools.partial(reduce, kind) for kind in COMBINERS},
}
