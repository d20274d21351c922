"""Arrays of values: in registers if small, and otherwise in memory or not yet computed."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxbandit.compiler.graph import Shape, Unsupported, Var
from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.code import llvm_type
from jaxbandit.compiler.ir.indices import (
    Index,
    Position,
    as_value,
    by_lane,
    choose,
    each,
    few_choices,
    has_rows,
    identify,
    if_lanes_agree,
    offset,
    row_axis,
    settled,
    varies,
)
from jaxbandit.compiler.ir.scratch import Region
from jaxbandit.compiler.ir.values import BOOL, INT64, Value, select
from jaxbandit.compiler.ir.vectors import Ramp, extract, first_slots, pack, shuffle, slot_numbers

SMALL = 32
"""The most elements that are kept in registers, and so the longest axis that is unrolled."""
CHEAP = 3
"""An element of this cost is quicker to compute again than to store and load."""
_BYTE = np.dtype("uint8")


class Tensor:
    """An array of one lane, read an element at a time."""

    reads: frozenset["Storage"] = frozenset()  # the memory that must not change under it
    displaced: frozenset["Storage"] = (
        frozenset()
    )  # the part of it read at other indices than its own
    cost = 0  # about how many operations an element takes
    long = False  # whether an element's code is too long to repeat for each
    stays_lazy = False  # whether it is best computed where it is read, however small it is

    def __init__(self, builder: Builder, shape: Shape, dtype: np.dtype) -> None:
        self.builder, self.shape, self.dtype = builder, shape, dtype
        self.size = math.prod(shape)
        self.minor = row_axis(shape)  # the axis along which it is quickest to read

    def at(self, index: Iterable[Position]) -> Value:
        index = tuple(map(settled, index))
        key = self, *map(identify, index)
        if key not in self.builder.known:
            self.builder.known[key] = self._element(index)
        return self.builder.known[key]

    def _element(self, index: Index) -> Value:
        raise NotImplementedError


class Lazy(Tensor):
    """Elements that are computed where they are read, so that a chain of ops is one loop."""

    def __init__(
        self, builder: Builder, like: Var, element: Callable[[Index], Value], *sources: Tensor
    ) -> None:
        super().__init__(builder, like.shape, like.dtype)
        self.element = element
        self.reads = self.displaced = frozenset().union(*(source.reads for source in sources))
        self.cost = max((source.cost for source in sources), default=0)
        self.long = any(source.long for source in sources)

    def _element(self, index: Index) -> Value:
        return self.element(index)


class Registers(Tensor):
    def __init__(
        self, builder: Builder, shape: Shape, dtype: np.dtype, values: list[Value]
    ) -> None:
        super().__init__(builder, shape, dtype)
        self.values = values
        self._defined_at = builder.bookmark() if len(values) > 4 and builder.width > 1 else None
        self._spilled: Buffer | None = None

    @classmethod
    def of(cls, tensor: Tensor) -> "Registers":
        values = [tensor.at(index) for index in np.ndindex(tensor.shape)]
        return cls(tensor.builder, tensor.shape, tensor.dtype, values)

    def at(self, index: Iterable[Position]) -> Value:
        index = tuple(map(settled, index))
        moving = [position for position in index if isinstance(position, Value)]
        if not moving:
            return self.values[offset(index, self.shape)]
        if places := _known_places(index, self.shape):
            return pack([self.values[place] for place in places])
        if self._defined_at is None or by_lane(self.builder, index):
            return choose(self.at, index, self.shape, lambda position: True)
        if self._spilled is None:
            with self.builder.back_at(self._defined_at):
                varying = any(value.varying for value in self.values)
                self._spilled = Buffer.scratch(self.builder, self.shape, self.dtype, varying)
                for place, value in zip(np.ndindex(self.shape), self.values, strict=True):
                    self._spilled.store(place, value)
        return self._spilled.at(index)


class Vector(Tensor):
    """A short row in one vector register, in the rowwise layout."""

    def __init__(self, builder: Builder, shape: Shape, value: Value) -> None:
        super().__init__(builder, shape, value.dtype)
        self.value = value

    @staticmethod
    def suits(builder: Builder, shape: Shape) -> bool:
        return (
            builder.rowwise and has_rows(shape) and math.prod(shape) == max(shape) <= builder.width
        )

    @classmethod
    def of(cls, tensor: Tensor) -> "Vector":
        builder, shape = tensor.builder, tensor.shape
        row = Ramp(as_value(builder, 0), 1, tensor.size)
        return cls(builder, shape, tensor.at(row if extent > 1 else 0 for extent in shape))

    def _element(self, index: Index) -> Value:
        place, vector, width = index[self.minor], self.value, self.builder.width
        if not varies(place) or not vector.varying:
            return extract(vector, place)
        if not (places := _known_places((place,), (self.size,))):
            return pack(
                [extract(vector, extract(place.within(0, self.size - 1), s)) for s in range(width)]
            )
        if places == [*range(len(places))]:
            return vector
        return shuffle(vector, vector, [*places, *range(len(places), width)])


@dataclasses.dataclass(eq=False)
class Storage:
    """Memory in which one element of every lane lies side by side, `stride` from the next."""

    pointer: str
    stride: Position
    varying: bool
    writable: bool
    region: Region | None = None  # if it is scratch


class Buffer(Tensor):
    """The contents of a `Storage` from now until it is next written."""

    def __init__(self, builder: Builder, shape: Shape, dtype: np.dtype, storage: Storage) -> None:
        super().__init__(builder, shape, dtype)
        if self.size * builder.width >= 2**31:
            raise Unsupported(f"an array of {self.size:,} elements")
        self.storage, self.reads = storage, frozenset([storage])
        self._stored = _BYTE if dtype == BOOL else dtype

    @classmethod
    def allocate(cls, builder: Builder, like: Var) -> "Buffer":
        return cls.scratch(builder, like.shape, like.dtype, builder.varies(like))

    @classmethod
    def scratch(cls, builder: Builder, shape: Shape, dtype: np.dtype, varying: bool) -> "Buffer":
        stride, size = builder.target.stride(varying), math.prod(shape)
        # A whole vector can be loaded from any element, or stored from the last few.
        size += builder.width * builder.rowwise
        region = builder.scratch.reserve(size * stride * dtype.itemsize, dtype.itemsize)
        return cls(builder, shape, dtype, Storage(region.pointer, stride, varying, True, region))

    def afresh(self, shape: Shape | None = None) -> "Buffer":
        """The same memory, with nothing remembered of what it held."""
        return Buffer(
            self.builder, self.shape if shape is None else shape, self.dtype, self.storage
        )

    def fill(self, source: Tensor, mask: Value | None = None) -> None:
        def copy(index: Index) -> None:
            self.store(index, source.at(index), mask)

        each(self.builder, self.shape, copy, source.long)

    def _element(self, index: Index) -> Value:
        if not by_lane(self.builder, index):
            return self.load(index)
        result = Cell(self.builder, self.dtype, varying=True)

        def read(index: Index) -> None:
            blends = few_choices(self.builder, index, self.shape)
            result.set(choose(self.at, index, self.shape, varies) if blends else self.load(index))

        if_lanes_agree(self.builder, index, read)
        return result.get()

    def load(self, index: Index) -> Value:
        builder, place = self.builder, self._place(index)
        if builder.loads is not None:
            builder.loads.append((self.storage, place.name))
        kind = builder.type(self._stored, self.storage.varying or place.varying)
        count = place.count if isinstance(place, Ramp) else builder.width
        pointer, address = self._address(place)
        if self._is_scattered(place) or (count < builder.width and not self.storage.region):
            text = builder.call_text(
                self._masked("gather" if self._is_scattered(place) else "load"),
                kind,
                (pointer, address),
                ("i32", str(self._stored.itemsize)),
                _argument(first_slots(builder, count)),
                (kind, "zeroinitializer"),
            )
        else:
            text = f"load {kind}, {pointer} {address}, align {self._stored.itemsize}"
            text += "" if self.storage.writable else ", !invariant.load !{}"
        varying = self.storage.varying or place.varying
        return Value(builder, builder.perform(text), self._stored, varying).astype(self.dtype)

    def store(self, index: Index, value: Value, mask: Value | None = None) -> None:
        self.update(index, lambda _: value, mask, reads_old=False)

    def update(
        self, index: Index, change: Callable[[Any], Value], mask: Value | None, reads_old: bool
    ) -> None:
        """Replace an element with `change(element)`, in the lanes of `mask`."""
        builder, place = self.builder, self._place(index)
        (pointer, address), scattered = self._address(place), self._is_scattered(place)
        always = mask is None or (mask.is_constant and mask.low)
        blends = not always and not scattered
        old: Any = self.load(index) if reads_old or blends else None
        new = select(mask, change(old), old) if mask is not None and blends else change(old)
        new = new.astype(self._stored).spread(self.storage.varying or place.varying)
        assert self.storage.varying or place.varying or not new.varying, "it would overrun"
        wanted, align = first_slots(builder, self._slots_to_store(place)), self._stored.itemsize
        if scattered or wanted.varying:
            text = builder.call_text(
                self._masked("scatter" if scattered else "store"),
                "void",
                (new.type, new.name),
                (pointer, address),
                ("i32", str(align)),
                _argument(wanted & mask if scattered and mask is not None else wanted),
            )
        else:
            store = builder.target.store_of_blend if blends else "store"
            text = f"{store} {new.typed}, {pointer} {address}, align {align}"
        builder.lines.append(text)

    def _place(self, index: Index) -> Value:
        if self.storage.region:
            self.builder.scratch.use(self.storage.region)
        return as_value(self.builder, offset(index, self.shape))

    @staticmethod
    def _is_scattered(place: Value) -> bool:
        return place.varying and not (isinstance(place, Ramp) and place.step == 1)

    def _slots_to_store(self, place: Value) -> int:
        """A store to the end of scratch runs on into the padding: a mask slows later loads."""
        if not isinstance(place, Ramp):
            return self.builder.width
        at_end = place.step == 1 and place.low + place.count == self.size
        return self.builder.width if at_end and self.storage.region else place.count

    def _address(self, place: Value) -> tuple[str, str]:
        """The type and the name of a pointer to the elements at `place`, or of a vector of them."""
        builder, storage, kind = self.builder, self.storage, self.builder.target.pointer
        if self._is_scattered(
            place
        ):  # lanes × elements fits in 32 bits, which gathers twice as fast
            position = place * storage.stride + (slot_numbers(builder) if storage.varying else 0)
        else:
            first = place.start if isinstance(place, Ramp) else place
            position = first.astype(INT64) * as_value(builder, storage.stride).astype(INT64)
        text = (
            f"getelementptr {llvm_type(self._stored)}, {kind} {storage.pointer}, {position.typed}"
        )
        return f"<{builder.width} x {kind}>" if position.varying else kind, builder.compute(text)

    def _masked(self, access: str) -> str:
        pointers = f"v{self.builder.width}" * (access in ("gather", "scatter"))
        elements = Value(self.builder, "", self._stored, True).suffix
        return f"llvm.masked.{access}.{elements}.{pointers}p0"


def _argument(mask: Value) -> tuple[str, str]:
    vector = mask.spread()
    return vector.type, vector.name


def _known_places(index: Index, shape: Shape) -> list[int]:
    """The offsets of the elements at an index, if it is a ramp that is known now."""
    place = offset(index, shape) if any(isinstance(p, Ramp) for p in index) else None
    if not (isinstance(place, Ramp) and place.start.is_constant):
        return []
    return [place.start.low + place.step * slot for slot in range(place.count)]


def in_registers(builder: Builder, shape: Shape) -> bool:
    """Whether an array of this shape is kept as separate values."""
    return math.prod(shape) <= SMALL and not (builder.rowwise and has_rows(shape))


def materialize(tensor: Tensor, like: Var) -> Buffer:
    """A copy in new memory."""
    buffer = Buffer.allocate(tensor.builder, like)
    buffer.fill(tensor)
    return buffer


def constant(builder: Builder, array: np.ndarray) -> Registers:
    values = [builder.constant(number, array.dtype) for number in array.ravel().tolist()]
    return Registers(builder, array.shape, array.dtype, values)
