"""Logarithms, exponentials and powers, to a few units in the last place of float32 or float64.

LLVM would call the C library once for each lane, and has none on a GPU. Each polynomial is
fitted when first needed, from the function that it stands for.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxbandit.compiler.ir.builder import Builder, Cell
from jaxbandit.compiler.ir.values import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Value,
    clamp,
    minimum,
    select,
)

LN2 = math.log(2)
_LN2_HIGH = float(np.float32(LN2))
_LN2_LOW = LN2 - _LN2_HIGH + 2.3190468138462996e-17  # the last term is what float64 loses of it


def by_width(x: Value, single: int, double: int) -> int:
    return single if x.dtype == FLOAT32 else double


def bits_of(x: Value) -> Value:
    return x.view(INT32 if x.dtype == FLOAT32 else INT64)


def leading_half(x: Value) -> Value:
    """The first 26 bits of a float64. A product with it, or with what it leaves, is exact."""
    return (bits_of(x) & -(2**27)).view(FLOAT64)


def is_whole(x: Value) -> Value:
    return x.intrinsic("floor").equal(x)


def fma(a: Value, b: Value | float, c: Value | float) -> Value:
    return a.intrinsic("fma", b, c) if a.builder.target.has_fma else a * b + c


def polynomial(coefficients: Sequence[float], x: Value) -> Value:
    """The polynomial with these coefficients, the constant first, at `x`."""
    leading, *rest = reversed(coefficients)
    return functools.reduce(lambda total, term: fma(total, x, term), rest, x.like(leading))


def approximate(
    function: Callable[[float], float], low: float, high: float, degree: int, x: Value
) -> Value:
    """A near-best polynomial for `function` on [low, high], at `x`."""
    return polynomial(fit(function, low, high, degree), x)


@functools.cache
def fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    """The coefficients of the polynomial that meets `function` at Chebyshev's points."""
    values = np.vectorize(function)
    series = np.polynomial.Chebyshev.interpolate(values, degree, (low, high))
    series += series.interpolate(lambda x: values(x) - series(x), degree, (low, high))  # rounding
    return series.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def log(x: Value) -> Value:
    return x.builder.target.log(x) if x.dtype == FLOAT32 else portable_log(x)


def exp(x: Value) -> Value:
    if x.dtype == FLOAT32:
        return x.builder.target.exp(x)
    n, factor = exp_parts(x)
    return scale(factor, n)


def _log_curvature(f: float) -> float:
    return (math.log1p(f) - f) / f**2


def log_near_one(f: Value, low: float, high: float, degree: int) -> Value:
    """log(1 + f) for a float32 f in [low, high]."""
    return fma(f * f, approximate(_log_curvature, low, high, degree, f), f)


def _atanh_excess(s: Value) -> Value:
    """2 atanh(s) / s − 2 in float64. With s = f / (2 + f), 2 atanh(s) is log(1 + f)."""
    return s * s * polynomial([2 / odd for odd in range(3, 25, 2)], s * s)


def portable_log(x: Value) -> Value:
    exponent, mantissa = _split_about_one(x)
    f = mantissa - 1
    if x.dtype == FLOAT32:
        result = fma(exponent, LN2, log_near_one(f, 0.5**0.5 - 1, 2**0.5 - 1, 7))
    else:
        s = f / (f + 2)
        small = fma(s, _atanh_excess(s) - f, exponent * _LN2_LOW)
        result = fma(exponent, _LN2_HIGH, f + small)
    tiny = np.finfo(x.dtype).tiny  # like XLA, we take anything smaller for 0
    return _unless_rare(
        ~_is_positive_normal(x),
        lambda: select(x <= -tiny, x.like(math.nan), select(x < tiny, x.like(-math.inf), x)),
        result,
    )


def _unless_rare(condition: Value, rare: Callable[[], Value], usual: Value) -> Value:
    """`select`, by a branch that is skipped when no lane meets the condition."""
    builder = usual.builder
    assert isinstance(builder, Builder)
    cell = Cell(builder, usual.dtype, usual.varying)
    cell.set(usual)
    with builder.only_if(condition):
        builder.keep_branch()
        cell.set(select(condition, rare(), usual))
    return cell.get()


def _is_positive_normal(x: Value) -> Value:
    least = 1 << np.finfo(x.dtype).nmant
    return bits_of(x) + least >= 2 * least  # the bits of infinity and NaN wrap round


def _split_about_one(x: Value) -> tuple[Value, Value]:
    """e and m with x = 2ᵉ m and m between √½ and √2, for a positive normal x."""
    bits, digits = bits_of(x), np.finfo(x.dtype).nmant
    exponent = (bits - by_width(x, 0x3F3504F3, 0x3FE6A09E667F3BCD)).instruction("ashr", digits)
    mantissa = (bits - exponent.instruction("shl", digits)).view(x.dtype)
    return exponent.astype(INT32).astype(x.dtype), mantissa


def _exp_slope(r: float) -> float:
    return math.expm1(r) / r


def _expm1_near_zero(r: Value) -> Value:
    """expm1(r) / r for |r| up to 0.35."""
    if r.dtype == FLOAT32:
        return approximate(_exp_slope, -0.35, 0.35, 5, r)
    return polynomial([1 / math.factorial(k) for k in range(1, 14)], r)


def exp_parts(x: Value, rest: Value | None = None) -> tuple[Value, Value]:
    """A whole n and a factor near 1 with exp(x + rest) = 2ⁿ factor."""
    x = clamp(x, by_width(x, -104, -750), by_width(x, 89, 750))
    n = ((x if rest is None else x + rest) * (1 / LN2)).intrinsic("rint")
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    r = r if rest is None else r + rest
    return n, fma(_expm1_near_zero(r), r, 1)


def scale(x: Value, n: Value) -> Value:
    """2ⁿ x for a whole n, which may be almost twice the largest exponent."""
    digits, bias = np.finfo(x.dtype).nmant, np.finfo(x.dtype).maxexp - 1
    rounder = n.like(1.5 * 2**digits)
    whole = bits_of(n + rounder) - bits_of(rounder)
    half = whole.instruction("ashr", 1)
    for part in (half, whole - half):
        x = x * (part + bias).instruction("shl", digits).view(x.dtype)
    return x


def exp2(x: Value) -> Value:
    x = clamp(x, by_width(x, -160, -1100), by_width(x, 160, 1100))
    n = x.intrinsic("rint")
    return scale(exp((x - n) * LN2), n)


def log2(x: Value) -> Value:
    exponent, mantissa = _split_about_one(x)
    return select(_is_positive_normal(x) & mantissa.equal(1), exponent, log(x) * (1 / LN2))


def log1p(x: Value) -> Value:
    u = x + 1
    lost = (x - (u - 1)) / u
    return select((u > 0) & (u < math.inf), (log(u) + lost).intrinsic("copysign", x), log(u))


def expm1(x: Value) -> Value:
    return select(abs(x) < 0.35, x * _expm1_near_zero(x), exp(x) - 1)


def tanh(x: Value) -> Value:
    grown = expm1(minimum(abs(x), by_width(x, 10, 20)) * 2)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def logistic(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def _atanh_ratio(square: float) -> float:
    return 2 * math.atanh(square**0.5) / square**0.5 / LN2


def _single_power(x: Value, y: Value) -> Value:
    """xʸ for x ≥ 0. The product of y and log x needs more digits than the result, so float64."""
    exponent, mantissa = (part.astype(FLOAT64) for part in _split_about_one(x))
    s = (mantissa - 1) / (mantissa + 1)
    log_x = fma(s, approximate(_atanh_ratio, 0, 0.0295, 4, s * s), exponent)
    log_x = select(_is_positive_normal(x), log_x, log(x).astype(FLOAT64))
    product = clamp(log_x * y.astype(FLOAT64), -160, 160)
    n = product.intrinsic("rint")
    return scale(exp(((product - n) * LN2).astype(FLOAT32)), n.astype(FLOAT32))


def _double_power(x: Value, y: Value) -> Value:
    """xʸ for x ≥ 0, with log x and its product with y each as a head and a tail."""
    exponent, mantissa = _split_about_one(x)
    f = mantissa - 1
    s = f / (f + 2)
    s_head, f_head = leading_half(s), leading_half(f)
    s_tail = (f - s_head * 2 - s_head * f_head - s_head * (f - f_head)) / (f + 2)
    small = fma(s, _atanh_excess(s), s_tail * 2) + exponent * _LN2_LOW
    head = leading_half(exponent * _LN2_HIGH + s_head * 2 + small)
    tail = exponent * _LN2_HIGH - head + s_head * 2 + small
    head = select(_is_positive_normal(x), head, log(x))
    product = leading_half(y) * head
    rest = (y - leading_half(y)) * head + y * tail
    n, factor = exp_parts(product, select(abs(product) < 750, rest, y.like(0)))
    return scale(factor, n)


def power(x: Value, y: Value) -> Value:
    size = abs(x)
    result = (_single_power if x.dtype == FLOAT32 else _double_power)(size, y)
    # Whole powers and square roots that are whole numbers must survive `floor` and `ceil`.
    nearest = result.intrinsic("rint")
    exact = (is_whole(y) & (y > 0)) | (y.equal(0.5) & (nearest * nearest).equal(size))
    result = select(y.equal(1), size, select(exact & is_whole(x), nearest, result))
    result = select(is_whole(y) & ~is_whole(y * 0.5), result.intrinsic("copysign", x), result)
    result = select(_is_positive_normal(-x) & ~is_whole(y), x.like(math.nan), result)
    one = y.equal(0) | x.equal(1) | (size.equal(1) & abs(y).equal(math.inf))
    return select(one, x.like(1), result)


def cbrt(x: Value) -> Value:
    guess = power(abs(x), x.like(1 / 3))
    refined = guess + (abs(x) / (guess * guess) - guess) * (1 / 3)
    return select((guess > 0) & (guess < math.inf), refined, guess).intrinsic("copysign", x)
