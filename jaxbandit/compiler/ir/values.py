"""One number in each lane, with operators that write LLVM IR and mean what XLA's do."""

import functools
import math
import operator
import struct
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from jaxbandit.compiler.ir.code import Code

BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(
    np.dtype, ("bool", "int32", "int64", "float32", "float64")
)


@functools.cache
def limits(dtype: np.dtype) -> tuple[Any, Any]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    return (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def wrap(number: int, dtype: np.dtype) -> int:
    low, high = limits(dtype)
    return (number - low) % (high - low + 1) + low


_INTEGER_FOLDS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


class Arithmetic(Protocol):
    """The functions that each processor computes in its own way."""

    @property
    def has_fma(self) -> bool: ...
    def log(self, x: "Value") -> "Value": ...
    def exp(self, x: "Value") -> "Value": ...
    def sqrt(self, x: "Value") -> "Value": ...
    def rsqrt(self, x: "Value") -> "Value": ...


class Writer(Code):
    """Code that values are written to."""

    target: Arithmetic

    def constant(self, number: Any, dtype: np.dtype) -> "Value":
        if dtype.kind == "f":
            number = float(dtype.type(number))
            text = f"0x{struct.pack('>d', number).hex().upper()}"
            return Value(self, text, dtype, False, number, number)
        number = wrap(int(number), dtype)
        return Value(self, str(number), dtype, False, number, number)


class Value:
    """An LLVM value. An integer knows its bounds, which spares indices most of their checks."""

    __slots__ = ("builder", "dtype", "high", "low", "name", "varying")

    def __init__(
        self,
        builder: Writer,
        name: str,
        dtype: np.dtype,
        varying: bool,
        low: Any = None,
        high: Any = None,
    ) -> None:
        self.builder, self.name, self.dtype, self.varying = builder, name, dtype, varying
        self.low, self.high = limits(dtype) if low is None else (low, high)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    @property
    def bits(self) -> int:
        return 1 if self.dtype == BOOL else 8 * self.dtype.itemsize

    @property
    def type(self) -> str:
        return self.builder.type(self.dtype, self.varying)

    @property
    def typed(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def suffix(self) -> str:
        """How the name of an overloaded intrinsic spells this type."""
        return (
            f"v{self.builder.width}" * self.varying + f"{'f' if self.is_float else 'i'}{self.bits}"
        )

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def within(self, low: int, high: int) -> "Value":
        """The same value, known to lie in these bounds unless they overflow its type."""
        lowest, highest = limits(self.dtype)
        if low < lowest or high > highest:
            return self
        if low == high:
            return self.like(low)
        return Value(self.builder, self.name, self.dtype, self.varying, low, high)

    def spread(self, varying: bool = True) -> "Value":
        """The value as a vector, if `varying`."""
        if self.varying or not varying:
            return self
        builder, vector = self.builder, self.builder.type(self.dtype, True)
        first = builder.compute(f"insertelement {vector} undef, {self.typed}, i32 0")
        name = builder.compute(
            f"shufflevector {vector} {first}, {vector} undef, "
            f"<{builder.width} x i32> zeroinitializer"
        )
        return Value(builder, name, self.dtype, True, self.low, self.high)

    def instruction(self, opcode: str, other: Any, dtype: np.dtype | None = None) -> "Value":
        """A two-operand instruction, exactly as LLVM defines it."""
        a, b = aligned(self, self.like(other))
        name = self.builder.compute(f"{opcode} {a.typed}, {b.name}")
        return Value(self.builder, name, dtype or self.dtype, a.varying)

    def intrinsic(self, function: str, *others: Any, flag: str = "") -> "Value":
        """`llvm.<function>` on operands of this type."""
        first, *rest = aligned(self, *map(self.like, others))
        arguments = [(x.type, x.name) for x in (first, *rest)] + [("i1", flag)] * bool(flag)
        name = self.builder.call(f"llvm.{function}.{first.suffix}", first.type, *arguments)
        return Value(self.builder, name, self.dtype, first.varying)

    def convert(self, opcode: str, dtype: np.dtype) -> "Value":
        """A conversion, exactly as LLVM defines it."""
        to = self.builder.type(dtype, self.varying)
        name = (
            self.name if to == self.type else self.builder.compute(f"{opcode} {self.typed} to {to}")
        )
        return Value(self.builder, name, dtype, self.varying)

    def view(self, dtype: np.dtype) -> "Value":
        return self.convert("bitcast", dtype)

    def astype(self, dtype: np.dtype) -> "Value":
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.not_equal(0)
        signed = self.dtype.kind == "i"
        if dtype.kind == "f" and self.is_float:
            return self.convert("fpext" if dtype == FLOAT64 else "fptrunc", dtype)
        if dtype.kind == "f":
            return self.convert("sitofp" if signed else "uitofp", dtype)
        if self.is_float:
            return self._saturate(dtype)
        if self.is_constant:
            return self.builder.constant(self.low, dtype)
        opcode = "trunc" if 8 * dtype.itemsize < self.bits else "sext" if signed else "zext"
        return self.convert(opcode, dtype).within(self.low, self.high)

    def _saturate(self, dtype: np.dtype) -> "Value":
        low, high = limits(dtype)
        x = select(self.is_nan(), self.like(0), self) if low else self
        too_large = x >= high + 1
        x = select(too_large, x.like(0), select(x > low, x, x.like(low)))
        whole = x.convert("fptosi" if low else "fptoui", dtype)
        return select(too_large, whole.like(high), whole)

    def _arithmetic(self, opcode: str, other: Any, identity: int) -> "Value":
        other = self.like(other)
        if self.is_float:
            return self.instruction("f" + opcode, other)
        if other.is_constant and self.is_constant:
            return self.like(_INTEGER_FOLDS[opcode](self.low, other.low))
        if other.is_constant and other.low == wrap(identity, self.dtype):
            return self
        if self.is_constant and self.low == wrap(identity, self.dtype) and opcode != "sub":
            return other
        result = self.instruction(opcode, other)
        if opcode == "and" and max(self.low, other.low) >= 0:
            return result.within(0, min(x.high for x in (self, other) if x.low >= 0))
        if opcode not in ("add", "sub", "mul"):
            return result
        fold = _INTEGER_FOLDS[opcode]
        corners = [fold(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return result.within(min(corners), max(corners))

    def __add__(self, other: Any) -> "Value":
        return self._arithmetic("add", other, 0)

    def __sub__(self, other: Any) -> "Value":
        return self._arithmetic("sub", other, 0)

    def __mul__(self, other: Any) -> "Value":
        return self._arithmetic("mul", other, 1)

    def __and__(self, other: Any) -> "Value":
        return self._arithmetic("and", other, -1)

    def __or__(self, other: Any) -> "Value":
        return self._arithmetic("or", other, 0)

    def __xor__(self, other: Any) -> "Value":
        return self._arithmetic("xor", other, 0)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> "Value":
        return self.like(other) - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        if not self.is_float:
            return 0 - self
        name = self.builder.compute(f"fneg {self.typed}")
        return Value(self.builder, name, self.dtype, self.varying)

    def __abs__(self) -> "Value":
        return self.intrinsic("fabs") if self.is_float else select(self < 0, -self, self)

    def __truediv__(self, other: Any) -> "Value":
        return self.instruction("fdiv", other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.like(other) / self

    def __floordiv__(self, divisor: int) -> "Value":
        """For an index, which is never negative."""
        quotient = self.instruction("udiv", divisor)
        return quotient.within(max(self.low, 0) // divisor, self.high // divisor)

    def __mod__(self, divisor: int) -> "Value":
        """For an index, which is never negative."""
        return self.instruction("urem", divisor).within(0, min(self.high, divisor - 1))

    def __lt__(self, other: Any) -> "Value":
        other = self.like(other)
        return self._compare("lt", other, self.high < other.low, self.low >= other.high)

    def __le__(self, other: Any) -> "Value":
        other = self.like(other)
        return self._compare("le", other, self.high <= other.low, self.low > other.high)

    def __gt__(self, other: Any) -> "Value":
        return Value.__lt__(self.like(other), self)  # `<` would ask a subclass for `>` again

    def __ge__(self, other: Any) -> "Value":
        return Value.__le__(self.like(other), self)

    def equal(self, other: Any) -> "Value":
        other = self.like(other)
        apart = self.high < other.low or self.low > other.high
        return self._compare(
            "eq", other, self.is_constant and other.is_constant and not apart, apart
        )

    def not_equal(self, other: Any) -> "Value":
        return ~self.equal(other)

    def is_nan(self) -> "Value":
        if not self.is_float or self.is_constant:
            return self.builder.constant(0, BOOL)
        return self.instruction("fcmp uno", self, BOOL)

    def _compare(self, relation: str, other: "Value", always: bool, never: bool) -> "Value":
        if self.is_float:
            return self.instruction(f"fcmp o{relation}", other, BOOL)
        if always or never:
            return self.builder.constant(always, BOOL)
        sign = "" if relation == "eq" else "s" if self.dtype.kind == "i" else "u"
        return self.instruction(f"icmp {sign}{relation}", other, BOOL)


def aligned(*values: Value) -> list[Value]:
    """The values as vectors if any is one."""
    varying = any(value.varying for value in values)
    return [value.spread(varying) for value in values]


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    if condition.is_constant:
        return then if condition.low else otherwise
    if then.name == otherwise.name:
        return then
    if otherwise.dtype == BOOL and otherwise.is_constant and not otherwise.low:
        return condition & then
    varying = condition.varying or then.varying or otherwise.varying
    builder, a, b = then.builder, then.spread(varying), otherwise.spread(varying)
    name = builder.compute(f"select {condition.typed}, {a.typed}, {b.typed}")
    result = Value(builder, name, a.dtype, varying)
    return result if a.is_float else result.within(min(a.low, b.low), max(a.high, b.high))


def _extreme(beats: Callable[[Any, Any], Any], pick: Callable[..., Any], a: Value, b: Any) -> Value:
    b = a.like(b)
    if not a.is_float:
        if not beats(b.low, a.high) and not beats(b.high, a.low):
            return a
        return select(beats(b, a), b, a).within(pick(a.low, b.low), pick(a.high, b.high))
    if b.is_constant:
        a, b = b, a
    if a.is_constant and a.low:
        return select(beats(a, b), a, b)
    whole = np.dtype(f"int{a.bits}")
    if a.is_constant and pick is max and np.signbit(a.low):  # LLVM 15 loses a 0.0 in a `select`
        sign = b.view(whole).like(limits(whole)[0])
        return (b.view(whole) & select(b < 0, sign, sign.like(-1))).view(a.dtype)
    one, other = (select(beats(x, y), x, y).view(whole) for x, y in ((a, b), (b, a)))
    # They differ only for NaN, which survives an `or`, and for zeros of two signs.
    either = one | other
    return (either if pick is min else either & ~((one ^ other) & limits(whole)[0])).view(a.dtype)


maximum = functools.partial(_extreme, operator.gt, max)
minimum = functools.partial(_extreme, operator.lt, min)


def clamp(x: Value, low: Any, high: Any) -> Value:
    return minimum(maximum(x, low), high)
