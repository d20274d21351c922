"""JAX's elementwise primitives, on one element of each operand."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.values import (
    BOOL,
    FLOAT64,
    Value,
    clamp,
    limits,
    maximum,
    minimum,
    select,
)
from jaxbandit.compiler.rules import functions, special, trigonometry


def _divide(opcode: str, a: Value, b: Value) -> Value:
    """Integer division, which in XLA never traps: x / 0 is −1 and x % 0 is x."""
    signed = a.dtype.kind == "i"
    by_zero = b.equal(0)
    unsafe = by_zero | (b.equal(-1) & a.equal(limits(a.dtype)[0])) if signed else by_zero
    b = select(unsafe, b.like(1), b)
    if (a.varying or b.varying) and a.bits <= 32 and not b.is_constant:
        quotient = _quotient_by_floats(a, b)
        result = a - quotient * b if opcode == "rem" else quotient
    else:
        result = a.instruction("us"[signed] + opcode, b)
    return select(by_zero, a if opcode == "rem" else a.like(-1), result)


def _quotient_by_floats(a: Value, b: Value) -> Value:
    """AVX and NEON divide no vectors of integers. Half a unit outweighs float64's rounding."""
    whole = a.astype(FLOAT64)
    nudged = whole + whole.like(0.5).intrinsic("copysign", whole)
    opcode = "fptosi" if a.dtype.kind == "i" else "fptoui"
    return (nudged * (1 / b.astype(FLOAT64))).convert(opcode, a.dtype)


def _remainder(a: Value, b: Value) -> Value:
    """Long division, 26 bits at a time. LLVM's `frem` calls the C library, or on a GPU rounds."""
    builder, divisor = a.builder, abs(b).astype(FLOAT64)
    assert isinstance(builder, Builder)
    defined = (abs(a) < math.inf) & (abs(b) >= np.finfo(b.dtype).tiny)
    cell = Cell(builder, FLOAT64, a.varying or b.varying)
    cell.set(select(defined, abs(a), a.like(math.nan)).astype(FLOAT64))
    with builder.loop() as end:
        rest = cell.get()
        builder.leave_unless(rest >= divisor, end)
        gap = functions.bits_of(rest) - functions.bits_of(divisor)
        shift = maximum((gap & -(2**52)) - 25 * 2**52, 0)
        part = (functions.bits_of(divisor) + shift).view(FLOAT64)
        times, head = (rest / part).intrinsic("trunc"), functions.leading_half(part)
        left = rest - times * head - times * (part - head)
        cell.set(select(rest >= divisor, select(left < 0, left + part, left), rest))
    return cell.get().astype(a.dtype).intrinsic("copysign", a)


def _shift(opcode: str, a: Value, amount: Value) -> Value:
    """A shift, which in XLA empties the word when it is too far and in LLVM is undefined."""
    in_range = (amount >= 0) & (amount < a.bits)
    shifted = a.instruction(opcode, select(in_range, amount, amount.like(a.bits - 1)))
    return shifted if opcode == "ashr" else select(in_range, shifted, a.like(0))


def _halves(x: Value) -> tuple[Value, Value]:
    return x.instruction("ashr" if x.dtype.kind == "i" else "lshr", 32), x & 2**32 - 1


def _mulhi(a: Value, b: Value) -> Value:
    if a.is_constant and b.is_constant:
        return a.like(a.low * b.low >> a.bits)
    if a.bits == 64:
        (a1, a0), (b1, b0) = _halves(a), _halves(b)
        upper, lower = _halves(a1 * b0 + (a0 * b0).instruction("lshr", 32))
        return a1 * b1 + upper + _halves(a0 * b1 + lower)[0]
    wide = np.dtype(f"{a.dtype.kind}{2 * a.dtype.itemsize}")
    return (a.astype(wide) * b.astype(wide)).instruction("lshr", a.bits).astype(a.dtype)


def _sign(x: Value) -> Value:
    return select(x > 0, x.like(1), select(x < 0, x.like(-1), x))


def _round(x: Value, *, rounding_method: Any) -> Value:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return x.intrinsic("rint")
    whole = x.intrinsic("trunc")
    return select(abs(x - whole) >= 0.5, whole + _sign(x), whole)


def _integer_pow(x: Value, *, y: int) -> Value:
    if y <= 1:
        return 1 / _integer_pow(x, y=-y) if y < 0 else x if y else x.like(1)
    root = _integer_pow(x, y=y // 2)
    return root * root * x if y % 2 else root * root


def _select_n(which: Value, *cases: Value) -> Value:
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = select(which if which.dtype == BOOL else which >= number, case, result)
    return result


def _nextafter(x: Value, toward: Value) -> Value:
    """On the bits, because a comparison of floats takes denormals for 0."""
    bits, goal = functions.bits_of(x), functions.bits_of(toward)
    sign, magnitude = limits(bits.dtype)
    size, goal_size = bits & magnitude, goal & magnitude
    stepped = select((size > goal_size) | ((bits ^ goal) < 0), bits - 1, bits + 1)
    stepped = select(size.equal(0), goal & sign | 1, stepped)
    result = select(x.equal(toward), toward, stepped.view(x.dtype))
    return select(x.is_nan() | toward.is_nan(), x.like(math.nan), result)


def _sorts_before(a: Value, b: Value) -> Value:
    return (a < b) | (b.is_nan() & ~a.is_nan())


_FUNCTIONS = {
    functions: ("cbrt", "exp", "exp2", "expm1", "log", "log1p", "log2", "logistic", "tanh"),
    special: ("erf", "erf_inv", "erfc", "lgamma"),
    trigonometry: ("atan", "atan2", "cos", "sin", "tan"),
}

RULES: dict[str, Callable[..., Value]] = {
    "abs": lambda x: abs(x),
    "add": lambda a, b: a + b,
    "add_any": lambda a, b: a + b,
    "and": lambda a, b: a & b,
    "ceil": lambda x: x.intrinsic("ceil"),
    "clamp": lambda low, x, high: clamp(x, low, high),
    "clz": lambda x: x.intrinsic("ctlz", flag="false"),
    "div": lambda a, b: a / b if a.is_float else _divide("div", a, b),
    "eq": Value.equal,
    "floor": lambda x: x.intrinsic("floor"),
    "ge": Value.__ge__,
    "gt": Value.__gt__,
    "integer_pow": _integer_pow,
    "is_finite": lambda x: abs(x) < math.inf,
    "le": Value.__le__,
    "le_to": lambda a, b: ~_sorts_before(b, a),
    "lt": Value.__lt__,
    "lt_to": _sorts_before,
    "max": maximum,
    "min": minimum,
    "mul": lambda a, b: a * b,
    "mulhi": _mulhi,
    "multiply_add": functions.fma,
    "ne": Value.not_equal,
    "neg": lambda x: -x,
    "nextafter": _nextafter,
    "not": lambda x: ~x,
    "one_minus_square": lambda x: (1 - x) * (x + 1),
    "or": lambda a, b: a | b,
    "population_count": lambda x: x.intrinsic("ctpop"),
    "pow": lambda x, y: functions.power(x, y.astype(x.dtype)),
    "rem": lambda a, b: _remainder(a, b) if a.is_float else _divide("rem", a, b),
    "round": _round,
    "rsqrt": lambda x: x.builder.target.rsqrt(x),
    "select_n": _select_n,
    "shift_left": functools.partial(_shift, "shl"),
    "shift_right_arithmetic": functools.partial(_shift, "ashr"),
    "shift_right_logical": functools.partial(_shift, "lshr"),
    "sign": _sign,
    "sqrt": lambda x: x.builder.target.sqrt(x),
    "square": lambda x: x * x,
    "sub": lambda a, b: a - b,
    "xor": lambda a, b: a ^ b,
    **{name: getattr(module, name) for module, names in _FUNCTIONS.items() for name in names},
}

CONVERSIONS: dict[str, Callable[[Value, np.dtype], Value]] = {
    "bitcast_convert_type": Value.view,
    "convert_element_type": Value.astype,
}

COMBINERS: dict[str, Callable[[Value, Value], Value]] = {
    "and": operator.and_,
    "max": maximum,
    "min": minimum,
    "or": operator.or_,
    "prod": operator.mul,
    "sum": operator.add,
    "xor": operator.xor,
}
