"""The order in which a reduction takes its terms, which is the same in every layout.

Up to `SMALL` terms are combined as a tree of neighbours. More are dealt round to 16 partial
results, which are then combined as such a tree. The rowwise layout keeps the 16 in one vector.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxbandit.compiler.graph import Shape
from jaxbandit.compiler.ir import indices
from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.indices import Index, Position, has_rows, row_axis, varies
from jaxbandit.compiler.ir.tensors import SMALL, Buffer, Tensor
from jaxbandit.compiler.ir.values import Value, select
from jaxbandit.compiler.ir.vectors import Ramp, extract, first_slots, reduced, shuffle, slot_numbers

Partial = tuple[Value, ...]
PARTIALS = 16
_GROUP = 8  # cheap terms in a turn of a loop, so that the loop itself costs little
_ROWS_TOGETHER = 8  # enough sums in flight to keep the multipliers busy
LONGEST_CHAIN = 12  # of multiply-adds, which take half the instructions of a tree


@dataclasses.dataclass(frozen=True)
class Reduction:
    """How to reduce the terms over `extents`, for any one index of the result."""

    builder: Builder
    extents: Shape
    term: Callable[[Index, Index], Partial]  # of the result's index, and the reduced one
    combine: Callable[[Partial, Partial], Partial]  # of an earlier partial result and a later
    identity: Partial
    varying: bool  # whether the result differs between the lanes of a vector
    cheap: bool  # whether a term's code is short enough to repeat
    rounds: bool = False  # whether the order matters
    multiply_add: Callable[[Partial, Partial], Partial] | None = None  # if terms are factors
    unordered: Callable[[Partial, Partial], Partial] | None = None  # if `combine` does not commute
    intrinsics: tuple[str, ...] = ()  # for each part, LLVM's own reduction of a vector, if any

    def at(self, index: Index, by_rows: bool) -> Partial:
        """The result. `by_rows` says that the terms are neighbours in memory."""
        if not (self.builder.rowwise and by_rows):
            return self._serially(index)
        if not any(map(varies, index)):
            if self._fills_vectors:
                return self._across(self._vectors([index])[0])
            return self._serially(index)
        count = min((p.count for p in index if isinstance(p, Ramp)), default=self.builder.width)
        if not (self.cheap and self._fills_vectors):
            return self._slot_by_slot(index, count)
        rows = [_in_slot(index, slot) for slot in range(count)]
        groups = (rows[first : first + _ROWS_TOGETHER] for first in range(0, count, _ROWS_TOGETHER))
        return self._transposed([vector for group in groups for vector in self._vectors(group)])

    @property
    def is_long(self) -> bool:
        return self._count > (LONGEST_CHAIN if self.multiply_add else SMALL)

    @property
    def _count(self) -> int:
        return math.prod(self.extents)

    @property
    def _is_chain(self) -> bool:
        return self.multiply_add is not None and self._count <= LONGEST_CHAIN

    @property
    def _is_tree(self) -> bool:
        return self.multiply_add is None and self._count <= SMALL

    @property
    def _fills_vectors(self) -> bool:
        one_row = self._count in self.extents
        return has_rows(self.extents) and not self._is_chain and (one_row or not self._is_tree)

    def _absorb(self, partial: Partial, term: Partial) -> Partial:
        return (self.multiply_add or self.combine)(partial, term)

    def _tree(self, partials: list[Partial]) -> Partial:
        while len(partials) > 1:
            pairs = zip(partials[::2], partials[1::2], strict=False)
            partials = [self.combine(*pair) for pair in pairs] + partials[len(partials) // 2 * 2 :]
        return partials[0] if partials else self.identity

    def _serially(self, index: Index) -> Partial:
        """One term at a time, each of which may be a vector of lanes or of results."""
        builder, extents = self.builder, self.extents
        term, varying = functools.partial(self.term, index), self.varying or any(map(varies, index))
        if self._is_chain:
            return functools.reduce(self._absorb, map(term, np.ndindex(extents)), self.identity)
        if self._is_tree:
            return self._tree([*map(term, np.ndindex(extents))])
        if self.rounds:
            return self._tree(self._dealt(term, varying))
        total = _Running(builder, self.identity, varying)
        if len(extents) > 1 or self.multiply_add:
            indices.each_element(
                builder, extents, lambda inner: total.set(self._absorb(total.get(), term(inner)))
            )
            return total.get()

        def take_in(positions: Sequence[Position]) -> None:
            total.set(self.combine(total.get(), self._tree([term((p,)) for p in positions])))

        indices.each_group(builder, extents[0], _GROUP if self.cheap else 1, take_in)
        return total.get()

    def _dealt(self, term: Callable[[Index], Partial], varying: bool) -> list[Partial]:
        """The partial results, worked out side by side if that takes little code."""
        builder, axis = self.builder, row_axis(self.extents)
        length, units = self.extents[axis], [0] * len(self.extents[axis + 1 :])
        count = min(length, PARTIALS)

        def add(total: _Running, outer: Index, position: Position) -> None:
            total.set(self._absorb(total.get(), term((*outer, position, *units))))

        if self.cheap and (builder.rowwise or self._count <= SMALL):
            totals = [_Running(builder, self.identity, varying) for _ in range(count)]

            def along(outer: Index) -> None:
                def deal(positions: Sequence[Position]) -> None:
                    for total, position in zip(totals, positions, strict=False):
                        add(total, outer, position)

                indices.each_group(builder, length, PARTIALS, deal)

            indices.each_row(builder, self.extents[:axis], along)
            return [total.get() for total in totals]
        stored = Buffer.scratch(builder, (count,), self.identity[0].dtype, varying)
        with builder.counting(count) as slot:
            own = _Running(builder, self.identity, varying)

            def take_own(outer: Index) -> None:
                with builder.counting((length + PARTIALS - 1 - slot) // PARTIALS) as turn:
                    add(own, outer, (turn * PARTIALS + slot).within(0, length - 1))

            indices.each_row(builder, self.extents[:axis], take_own)
            stored.store((slot,), own.get()[0])
        return [(stored.load((slot,)),) for slot in range(count)]

    def _vectors(self, rows: list[Index]) -> list[Partial]:
        """For each of some scalar indices, a vector of its partial results."""
        builder, axis = self.builder, row_axis(self.extents)
        totals = [_Running(builder, self.identity, True) for _ in rows]
        halves: list[list[Partial]] = [[] for _ in rows]

        def take_in(inner: Index) -> None:
            ramp = inner[axis]
            assert isinstance(ramp, Ramp)
            wanted = first_slots(builder, ramp.count)
            for row, total, half in zip(rows, totals, halves, strict=True):
                old, new = total.get(), self.term(row, inner)
                if self._is_tree:
                    half.append(_where(wanted, new, self.identity))
                elif self.multiply_add:
                    total.set(_where(wanted, self._absorb(old, new), old))
                else:
                    total.set(self.combine(old, _where(wanted, new, self.identity)))

        if not self._is_tree:
            indices.each_ramp(builder, self.extents, take_in)
            return [total.get() for total in totals]
        for start in range(0, self._count, PARTIALS):
            ramp = Ramp(indices.as_value(builder, start), 1, min(self._count - start, PARTIALS))
            take_in(tuple(ramp if a == axis else 0 for a in range(len(self.extents))))
        evens = range(0, 2 * PARTIALS, 2)
        if self.rounds:
            return [self._neighbours(h[0], h[1], evens, 1) if len(h) > 1 else h[0] for h in halves]
        return [functools.reduce(self.combine, half) for half in halves]

    def _neighbours(self, a: Partial, b: Partial, slots: Sequence[int], apart: int) -> Partial:
        """Combine some slots of two vectors with those that lie `apart` beyond them."""
        sides = (
            tuple(
                shuffle(x, y, [slot + shift for slot in slots]) for x, y in zip(a, b, strict=True)
            )
            for shift in (0, apart)
        )
        return (self.unordered or self.combine)(next(sides), next(sides))

    def _across(self, vector: Partial) -> Partial:
        """The tree over the slots of one vector."""
        result = vector
        for apart in (1, 2, 4, 8):
            if apart < self.extents[row_axis(self.extents)]:
                swapped = (shuffle(x, x, [s ^ apart for s in range(PARTIALS)]) for x in result)
                result = (self.unordered or self.combine)(result, tuple(swapped))
        return tuple(
            reduced(name, whole) if name else extract(tree, 0)
            for tree, whole, name in itertools.zip_longest(result, vector, self.intrinsics)
        )

    def _transposed(self, vectors: list[Partial]) -> Partial:
        """A vector of the trees of up to 16 others, by shuffles that processors are quick at."""
        in_quads = [quad + slot for quad in (0, 4, 8, 12) for slot in (0, 2, 16, 18)]
        of_quads = [quad + slot for quad in (0, 8, 16, 24) for slot in range(4)]
        for slots, apart in [(in_quads, 1)] * 2 + [(of_quads, 4)] * 2:
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors = [self._neighbours(a, b, slots, apart) for a, b in pairs]
        return vectors[0]

    def _slot_by_slot(self, index: Index, count: int) -> Partial:
        results = _Running(self.builder, self.identity, True)
        with self.builder.counting(count) as slot:
            result = self.at(_in_slot(index, slot), by_rows=True)
            results.set(_where(slot_numbers(self.builder).equal(slot), result, results.get()))
        return results.get()


class _Running:
    """A partial result that a loop changes."""

    def __init__(self, builder: Builder, start: Partial, varying: bool) -> None:
        self._cells = [Cell(builder, value.dtype, varying) for value in start]
        self.set(start)

    def get(self) -> Partial:
        return tuple(cell.get() for cell in self._cells)

    def set(self, partial: Partial) -> None:
        for cell, value in zip(self._cells, partial, strict=True):
            cell.set(value)


def merge(rank: int, *parts: tuple[Sequence[int], Index], rest: Index) -> Index:
    """An index with the given positions on the given axes, and `rest` on the others."""
    given = {a: p for axes, index in parts for a, p in zip(axes, index, strict=True)}
    others = iter(rest)
    return tuple(given[axis] if axis in given else next(others) for axis in range(rank))


def along_rows(x: Tensor, axes: Sequence[int]) -> bool:
    """Whether the terms of a reduction over `axes` are neighbours in memory."""
    return bool(axes) and axes[row_axis(tuple(x.shape[axis] for axis in axes))] == x.minor


def _in_slot(index: Index, slot: Position) -> Index:
    return tuple(extract(position, slot) if varies(position) else position for position in index)


def _where(condition: Value, then: Partial, otherwise: Partial) -> Partial:
    return tuple(select(condition, a, b) for a, b in zip(then, otherwise, strict=True))
