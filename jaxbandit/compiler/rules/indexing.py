"""Reading and writing at run-time positions. Every position is clamped before it is used."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from jaxbandit.compiler.graph import Op, Shape, Unsupported, Var
from jaxbandit.compiler.ir.builder import Builder
from jaxbandit.compiler.ir.indices import (
    Index,
    Position,
    any_below,
    as_value,
    candidates,
    each,
    each_element,
    few_choices,
    identify,
    if_lanes_agree,
    offset,
    row_axis,
    settled,
    varies,
)
from jaxbandit.compiler.ir.tensors import SMALL, Buffer, Lazy, Registers, Tensor, Vector
from jaxbandit.compiler.ir.values import BOOL, INT32, Value, clamp, limits, maximum, minimum, select
from jaxbandit.compiler.ir.vectors import slot_numbers

Mode = lax.GatherScatterMode
Writable = Registers | Vector | Buffer
Write = tuple[Sequence[Position], Value, Value]  # where, what, and whether at all


def _clamped(start: Value, last: int) -> Value:
    return clamp(start, 0, min(last, limits(start.dtype)[1])).astype(INT32)


def _is_within(start: Value, last: int) -> Value:
    return (start >= 0) & (start <= min(last, limits(start.dtype)[1]))


def _corner(starts: Sequence[Tensor], shape: Shape, window: Shape) -> list[Value]:
    return [_clamped(s.at(()), n - w) for s, n, w in zip(starts, shape, window, strict=True)]


def _shifted(corner: Sequence[Position], index: Index) -> list[Position]:
    return [start + position for start, position in zip(corner, index, strict=True)]


def dynamic_slice(
    builder: Builder, out: Var, x: Tensor, *starts: Tensor, slice_sizes: Shape
) -> Tensor:
    corner = _corner(starts, x.shape, out.shape)
    result = Lazy(builder, out, lambda index: x.at(_shifted(corner, index)), x)
    result.long |= x.size > SMALL and any(map(varies, corner))
    return result


def _locate(
    index: Index,
    shape: Shape,
    indices: Tensor,
    window: Shape,
    window_axes: Sequence[int],
    dropped_axes: Sequence[int],
    indexed_axes: Sequence[int],
    batch_axes: Sequence[tuple[int, int]],
) -> tuple[list[Position], Value]:
    """The operand's element behind `index` of a gather or scatter, and whether it is in range."""
    batch = [position for axis, position in enumerate(index) if axis not in window_axes]
    source: list[Position] = [0] * len(shape)
    kept = [a for a in range(len(shape)) if a not in dropped_axes and a not in dict(batch_axes)]
    for axis, window_axis in zip(kept, window_axes, strict=True):
        source[axis] = index[window_axis]
    for axis, indices_axis in batch_axes:
        source[axis] = batch[indices_axis]
    inside = indices.builder.constant(1, BOOL)
    for component, axis in enumerate(indexed_axes):
        start, last = indices.at((*batch, component)), shape[axis] - window[axis]
        inside &= _is_within(start, last)
        source[axis] = _clamped(start, last) + source[axis]
    return source, inside


def gather(
    builder: Builder,
    out: Var,
    x: Tensor,
    indices: Tensor,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: Any,
    fill_value: Any,
) -> Tensor:
    if mode not in (Mode.CLIP, Mode.FILL_OR_DROP, Mode.PROMISE_IN_BOUNDS) or not x.size:
        raise Unsupported("this form of `gather`")
    n = dimension_numbers
    batch_axes = list(zip(n.operand_batching_dims, n.start_indices_batching_dims, strict=True))
    axes = n.offset_dims, n.collapsed_slice_dims, n.start_index_map, batch_axes

    def element(index: Index) -> Value:
        source, inside = _locate(index, x.shape, indices, slice_sizes, *axes)
        value = x.at(source)
        return select(inside, value, value.like(fill_value)) if mode == Mode.FILL_OR_DROP else value

    return Lazy(builder, out, element, x, indices)


@dataclasses.dataclass(frozen=True)
class Patch:
    """One write to `target` for each index of `shape`."""

    target: Writable
    shape: Shape
    write_at: Callable[[Index], Write]
    windows: Sequence[int]  # the axes along which the writes are known to be to distinct elements
    combine: Callable[[Value, Value], Value] | None = None

    def apply(self) -> Tensor:
        """The array after the writes. A buffer is changed in place."""
        target, builder = self.target, self.target.builder
        if isinstance(target, Buffer):
            if row_axis(self.shape) in self.windows:  # where lanes differ, a write blends many
                each(builder, self.shape, partial(_store, [self]), long=target.storage.varying)
            else:
                each_element(builder, self.shape, partial(_store, [self]))
            return target.afresh()
        writes = map(self.write_at, np.ndindex(self.shape))
        if isinstance(target, Vector):
            row = target.value
            for where, new, wanted in writes:
                hit = slot_numbers(builder).equal(where[target.minor])
                row = select(hit & wanted, self.changed(new, row), row)
            return Vector(builder, target.shape, row)
        values = list(target.values)
        for where, new, wanted in writes:
            position = tuple(map(settled, where))
            known = all(isinstance(p, int) for p in position)
            options = [(position, wanted)] if known else candidates(position, target.shape, bool)
            for candidate, hit in options:
                old = values[at := offset(candidate, target.shape)]
                values[at] = select(hit & wanted, self.changed(new, old), old)
        return Registers(builder, target.shape, target.dtype, values)

    def changed(self, new: Value, old: Value) -> Value:
        return new if self.combine is None else self.combine(old, new)


def apply_together(builder: Builder, patches: Sequence[Patch]) -> bool:
    """Apply patches of one shape in one loop, if they read their buffers only where they write.

    Then `x.at[i].set(f(x[i], y[i]))` and the same for `y` need no copies. To find out, one turn of
    the loop is written and thrown away.
    """
    shape = patches[0].shape
    if any(len(patch.windows) < len(shape) for patch in patches):
        return False
    with builder.trial() as loads:
        index = tuple(any_below(builder, extent) for extent in shape)
        written = {
            storage: as_value(builder, offset(patch.write_at(index)[0], patch.target.shape)).name
            for patch in patches
            for storage in patch.target.reads
        }
    if any(written.get(storage, place) != place for storage, place in loads):
        return False
    each(builder, shape, partial(_store, patches))
    return True


def _store(patches: Sequence[Patch], index: Index) -> None:
    alike: dict[Any, list[tuple[Patch, Write]]] = {}
    for patch in patches:
        write = patch.write_at(index)
        alike.setdefault((patch.target.shape, *map(identify, write[0])), []).append((patch, write))
    for writes in alike.values():
        patch, (where, _, _) = writes[0]
        if_lanes_agree(patch.target.builder, tuple(map(settled, where)), partial(_blend, writes))


def _blend(writes: Sequence[tuple[Patch, Write]], index: Index) -> None:
    """Make writes that share an index, testing each of its candidates once for them all."""
    builder, shape = writes[0][0].target.builder, writes[0][0].target.shape
    places = [(index, builder.constant(1, BOOL))]
    if few_choices(builder, index, shape):
        places = candidates(index, shape, varies)
    for (place, hit), (patch, (_, new, wanted)) in itertools.product(places, writes):
        assert isinstance(patch.target, Buffer)
        active = builder.mask if patch.target.storage.varying else None
        mask = hit & wanted if active is None else hit & wanted & active
        patch.target.update(place, partial(patch.changed, new), mask, patch.combine is not None)


def dynamic_update_slice(target: Writable, update: Tensor, *starts: Tensor) -> Patch:
    corner, always = _corner(starts, target.shape, update.shape), target.builder.constant(1, BOOL)

    def write_at(index: Index) -> Write:
        return _shifted(corner, index), update.at(index), always

    return Patch(target, update.shape, write_at, range(len(update.shape)))


def scatter(
    combine: Callable[[Value, Value], Value] | None,
    target: Writable,
    indices: Tensor,
    updates: Tensor,
    *,
    dimension_numbers: Any,
    mode: Any,
    update_jaxpr: Any,
    update_consts: Any,
) -> Patch:
    if combine is None and update_jaxpr is not None:
        raise Unsupported("`scatter` with a function of its own")
    n = dimension_numbers
    batch_axes = list(zip(n.operand_batching_dims, n.scatter_indices_batching_dims, strict=True))
    axes = n.update_window_dims, n.inserted_window_dims, n.scatter_dims_to_operand_dims, batch_axes
    extents = (updates.shape[axis] for axis in n.update_window_dims)
    single = {*n.inserted_window_dims, *n.operand_batching_dims}
    window = tuple(1 if axis in single else next(extents) for axis in range(len(target.shape)))

    def write_at(index: Index) -> Write:
        where, inside = _locate(index, target.shape, indices, window, *axes)
        return where, updates.at(index), inside.like(1) if mode == Mode.CLIP else inside

    return Patch(target, updates.shape, write_at, n.update_window_dims, combine)


RULES: dict[str, Callable[..., Tensor]] = {"dynamic_slice": dynamic_slice, "gather": gather}


def update_of(op: Op) -> Var:
    """What one of `WRITES` writes."""
    return op.inputs[-1 if op.name.startswith("scatter") else 1]


WRITES: dict[str, Callable[..., Patch]] = {
    "dynamic_update_slice": dynamic_update_slice,
    "scatter": partial(scatter, None),
    "scatter-add": partial(scatter, Value.__add__),
    "scatter-max": partial(scatter, maximum),
    "scatter-min": partial(scatter, minimum),
    "scatter-mul": partial(scatter, Value.__mul__),
    "scatter-sub": partial(scatter, Value.__sub__),
}
"""Primitives that are given their first operand to change."""
