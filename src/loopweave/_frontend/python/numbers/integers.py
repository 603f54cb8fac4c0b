"""NumPy's operations on integers of one type. They stay symbolic where they can, and else wrap as the machine does."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from loopweave._frontend.python.tracing.branching import Record
from loopweave._frontend.python.tracing.casts import cast_to, select
from loopweave._frontend.python.tracing.checks import assume, require
from loopweave._frontend.python.tracing.logic import all_hold, choose, choose_dim, negate
from loopweave._frontend.python.tracing.looping import repeated
from loopweave._frontend.python.tracing.prover import Role
from loopweave._frontend.python.tracing.tracer import MAX_SIZE, Tracer, limits_of
from loopweave._frontend.python.tracing.values import BOOL, Scalar
from loopweave._support.symbolic import Dim, leaves, symbol, terms

_MAX_LEAVES = 24
_MAX_DEGREE = 4
_NEAR = 16
_PREDICATES = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}


def _is_small(dim: Dim) -> bool:
    is_tame = all(abs(factor) <= MAX_SIZE and len(monomial) <= _MAX_DEGREE for monomial, factor in terms(dim).items())
    return is_tame and sum(1 for _ in leaves(dim)) <= _MAX_LEAVES


def _may_be_anything(b: Tracer, *dims: Dim) -> bool:
    """Whether they are 64 bits of data, such as a hash, for which overflow is no accident."""
    unknowns = b.prover.leaves_of(*dims)
    is_wide = any(leaf.role is Role.DATA and leaf.interval[1] - leaf.interval[0] > MAX_SIZE for leaf in unknowns)
    return is_wide and not any(leaf.role is Role.INDEX for leaf in unknowns)


def _cannot_overflow(b: Tracer, dim: Dim) -> bool:
    """An affine condition compares a difference with 0, which goes wrong for a number such as `sys.maxsize`."""
    if _may_be_anything(b, dim):
        return False
    wide = [symbol(leaf) for leaf in leaves(dim) if b.prover.leaves[leaf].role in (Role.ARGUMENT, Role.DATA)]
    return assume(b, *(MAX_SIZE + sign * value for value in wide for sign in (1, -1)))


def _symbolic(b: Tracer, compute: Callable[..., Dim], x: Scalar, *others: Scalar) -> Scalar | None:
    if not all(map(b.is_symbolic, (x, *others))):
        return None
    dims = [b.dim(operand) for operand in (x, *others)]
    if (not x.kind.is_weak and _may_be_anything(b, *dims)) or not _is_small(dim := compute(*dims)):
        return None
    low, high = limits_of(x.dtype)
    return Scalar(x.kind, dim) if x.dtype.itemsize == 8 or assume(b, dim - low, high - dim) else None


def _like(x: Scalar, number: int) -> Scalar:
    return Scalar(x.kind, number)


def _op(b: Tracer, name: str, x: Scalar, y: Scalar) -> SSAValue:
    return b.once(f"arith.{name}", b.machine(x), b.machine(y))


def _bounded(b: Tracer, x: Scalar, value: SSAValue, low: float, high: float, *most: Dim) -> Scalar:
    """A result that is in an interval, and at most `most`."""
    if x.dtype == np.uint64:
        return Scalar(x.kind, value)
    scalar, leaf = b.described(x.kind, value)
    leaf.interval = max(low, leaf.interval[0]), min(high, leaf.interval[1])
    leaf.facts = tuple(limit - b.dim(scalar) for limit in most)
    return scalar


def _ring(name: str, compute: Callable[[Dim, Dim], Dim], b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    if (found := _symbolic(b, compute, x, y)) is not None:
        return found
    value = _op(b, name, x, y)
    if x.dtype == np.uint64 or not _is_small(meaning := compute(b.dim(x), b.dim(y))):
        return Scalar(x.kind, value)
    (low, high), (least, most) = b.prover.interval(meaning), limits_of(x.dtype)
    is_exact = (least <= low and high <= most) or (x.dtype.itemsize == 8 and name != "muli")
    return Scalar(x.kind, value, meaning if is_exact else None)


add = partial(_ring, "addi", operator.add)
subtract = partial(_ring, "subi", operator.sub)
multiply = partial(_ring, "muli", operator.mul)


def negative(b: Tracer, x: Scalar) -> Scalar:
    return subtract(b, _like(x, 0), x)


def compare(name: str, b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    if name == "not_equal":
        return negate(b, compare("equal", b, x, y))
    sign = "s" if x.dtype.kind == "i" else "u"
    predicate = "eq" if name == "equal" else sign + _PREDICATES[name]
    if x.dtype == np.uint64:
        return Scalar(BOOL, b.compare(predicate, b.machine(x), b.machine(y)))
    excess = b.dim(x) - b.dim(y) if predicate[1] == "g" else b.dim(y) - b.dim(x)
    facts = (excess, -excess) if name == "equal" else (excess - 1,) if predicate[2] == "t" else (excess,)
    if b.is_symbolic(x) and b.is_symbolic(y) and _cannot_overflow(b, excess):
        return all_hold(b, facts)
    test = b.compare(predicate, b.machine(x), b.machine(y))
    return Scalar(BOOL, test, when_true=facts, when_false=() if name == "equal" else (-facts[0] - 1,))


def maximum(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return choose(b, compare("greater", b, y, x), y, x)


def minimum(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return choose(b, compare("less", b, y, x), y, x)


def absolute(b: Tracer, x: Scalar) -> Scalar:
    if x.dtype.kind == "u":
        return x
    return _symbolic(b, lambda dim: b.greatest(dim, -dim), x) or Scalar(x.kind, b.once("math.absi", b.machine(x)))


def sign(b: Tracer, x: Scalar) -> Scalar:
    return minimum(b, x if x.dtype.kind == "u" else maximum(b, x, _like(x, -1)), _like(x, 1))


def is_positive(b: Tracer, x: Scalar) -> bool:
    if x.is_constant or x.dtype == np.uint64:
        return x.is_constant and x.data > 0
    return assume(b, b.dim(x) - 1, for_function_only=True) if b.is_symbolic(x) else b.prover.holds(b.dim(x) - 1)


def _is_natural(b: Tracer, x: Scalar) -> bool:
    return x.dtype.kind == "u" or b.prover.holds(b.dim(x))


def _quotient_by_positive(b: Tracer, x: Scalar, y: Scalar) -> SSAValue:
    if y.is_constant and y.data.bit_count() == 1:
        return _op(b, "shrui" if x.dtype.kind == "u" else "shrsi", x, _like(x, y.data.bit_length() - 1))
    if _is_natural(b, x):
        return _op(b, "divui", x, y)
    # For a negative a, floor(a / b) is ~(~a / b).
    mask = _op(b, "shrsi", x, _like(x, 8 * x.dtype.itemsize - 1))
    return b.once("arith.xori", b.once("arith.divui", b.once("arith.xori", b.machine(x), mask), b.machine(y)), mask)


def _divided(b: Tracer, x: Scalar, y: Scalar, *, floors: bool = True) -> tuple[SSAValue, SSAValue]:
    """The quotient and the remainder for any divisor. Both are 0 for a divisor of 0."""
    lhs, rhs = b.machine(x), b.machine(y)
    zero, one = b.constant(0, lhs.type), b.constant(1, lhs.type)
    is_zero = b.compare("eq", rhs, zero)
    if x.dtype.kind == "u":
        safe = b.select(is_zero, one, rhs)
        return b.select(is_zero, zero, b.value("arith.divui", lhs, safe)), b.value("arith.remui", lhs, safe)
    # The least integer divided by -1 traps too. For both divisors the product is the quotient.
    is_special = b.compare("ule", b.value("arith.addi", rhs, one), one)
    safe = b.select(is_special, one, rhs)
    quotient, rest = b.value("arith.divsi", lhs, safe), b.value("arith.remsi", lhs, safe)
    quotient = b.select(is_special, b.value("arith.muli", lhs, rhs), quotient)
    if not floors:
        return quotient, rest
    differ = b.compare("slt", b.value("arith.xori", rest, rhs), zero)
    is_short = b.value("arith.andi", b.compare("ne", rest, zero), differ)
    lower, more = b.value("arith.subi", quotient, one), b.value("arith.addi", rest, rhs)
    return b.select(is_short, lower, quotient), b.select(is_short, more, rest)


def floor_divide(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    if not is_positive(b, y):
        return Scalar(x.kind, _divided(b, x, y)[0])
    if (found := _symbolic(b, operator.floordiv, x, y)) is not None:
        return found
    (low, high), least = b.interval(x), max(b.interval(y)[0], 1)
    quotient = _bounded(b, x, _quotient_by_positive(b, x, y), min(low // least, 0), max(high // least, 0))
    if y.is_constant and y.data > 1 and x.dtype != np.uint64 and _is_small(rest := b.dim(x) - y.data * b.dim(quotient)):
        b.prover.learn([rest, y.data - 1 - rest])
    return quotient


def remainder(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    if not is_positive(b, y):
        return Scalar(x.kind, _divided(b, x, y)[1])
    if (found := _symbolic(b, partial(wrapped, b), x, y)) is not None:
        return found
    if y.is_constant and y.data.bit_count() == 1:
        value = _op(b, "andi", x, _like(x, y.data - 1))
    else:
        value = b.once("arith.subi", b.machine(x), b.once("arith.muli", _quotient_by_positive(b, x, y), b.machine(y)))
    return _bounded(b, x, value, 0, b.interval(y)[1] - 1, *([] if x.dtype == np.uint64 else [b.dim(y) - 1]))


def wrapped(b: Tracer, dim: Dim, modulus: Dim) -> Dim:
    """A neighbour on a ring, such as `(i + 1) % n`, needs no division."""
    if isinstance(modulus, int):
        return dim % modulus
    for turns in (0, 1):
        near = dim - turns * modulus
        if b.prover.holds(near, 2 * modulus - 1 - near):
            return choose_dim(b, all_hold(b, [near - modulus]), near - modulus, near)
        if b.prover.holds(near + modulus, modulus - 1 - near):
            return choose_dim(b, all_hold(b, [-near - 1]), near + modulus, near)
    # It is assumed to go round at most once only if that needs no more than a ring of some fixed size.
    goals = dim + modulus, 2 * modulus - 1 - dim
    is_near = b.prover.holds(*(goal + _NEAR for goal in goals))
    if is_near and assume(b, *goals, for_function_only=True):
        below = choose_dim(b, all_hold(b, [-dim - 1]), dim + modulus, dim)
        return choose_dim(b, all_hold(b, [dim - modulus]), dim - modulus, below)
    return dim % modulus


def fmod(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return Scalar(x.kind, _divided(b, x, y, floors=False)[1])


def bitwise_and(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    is_modulus = y.is_constant and y.data > 0 and (y.data + 1).bit_count() == 1
    if is_modulus and (found := _symbolic(b, lambda dim, mask: dim % (mask + 1), x, y)) is not None:
        return found
    found = Scalar(x.kind, _op(b, "andi", x, y))
    for mask in (x, y) if x.dtype != np.uint64 else ():
        if b.interval(mask)[0] >= 0:
            _bounded(b, x, found.data, 0, b.interval(mask)[1])
        if b.prover.holds(b.dim(mask)):
            b.prover.learn([b.dim(found), b.dim(mask) - b.dim(found)])
    return found


def _bitwise(name: str, b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return Scalar(x.kind, _op(b, name, x, y))


def invert(b: Tracer, x: Scalar) -> Scalar:
    return _bitwise("xori", b, x, _like(x, limits_of(x.dtype)[1] if x.dtype.kind == "u" else -1))


def _shift(name: str, b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    """A count beyond the width shifts every bit out."""
    bits = 8 * x.dtype.itemsize
    if y.is_constant and 0 <= y.data < bits:
        scale = 1 << y.data
        if (found := _symbolic(b, lambda dim: dim * scale if name == "shli" else dim // scale, x)) is not None:
            return found
        if name != "shli" and y.data < bits - 1 and (name == "shrsi") == (x.dtype.kind == "i"):
            return floor_divide(b, x, _like(x, scale))
        return Scalar(x.kind, _op(b, name, x, y))
    count, last = b.machine(y), b.machine(_like(x, bits - 1))
    shifted = b.value(f"arith.{name}", b.machine(x), b.value("arith.minui", count, last))
    if name == "shrsi":
        return Scalar(x.kind, shifted)
    return Scalar(x.kind, b.select(b.compare("ule", count, last), shifted, b.machine(_like(x, 0))))


def right_shift(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return _shift("shrui" if x.dtype.kind == "u" else "shrsi", b, x, y)


def by_squaring(b: Tracer, x: Scalar, count: Scalar, times: Callable[[Scalar, Scalar], Scalar]) -> Scalar:
    """`x` to a power that is not negative."""
    one = cast_to(b, Scalar(BOOL, True), x.kind)
    if count.is_constant:
        if count.data <= 1:
            return x if count.data else one
        half = by_squaring(b, x, _like(count, count.data // 2), times)
        return times(times(half, half), x) if count.data % 2 else times(half, half)

    def test(record: Record) -> tuple[Scalar, Record]:
        return cast_to(b, record["count"], BOOL), record  # type: ignore[arg-type]

    def step(_: Dim, record: Record) -> Record:
        product, base, left = (value for value in record.values() if isinstance(value, Scalar))
        is_odd = cast_to(b, bitwise_and(b, left, _like(left, 1)), BOOL)
        product = select(b, is_odd, times(product, base), product)
        return {"product": product, "base": times(base, base), "count": _shift("shrui", b, left, _like(left, 1))}

    product = repeated(b, {"product": one, "base": x, "count": count}, test, step)["product"]
    assert isinstance(product, Scalar)
    return product


def power(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    if x.dtype.kind == "i" and not assume(b, b.dim(y), for_function_only=True):
        problem = "integers to negative integer powers are not allowed"
        require(b, compare("greater_equal", b, y, _like(y, 0)), ValueError, problem)
    if x.is_constant and x.data == 2:
        return _shift("shli", b, _like(x, 1), y)
    if y.is_constant and y.data < 0:
        return x
    return by_squaring(b, x, y, partial(multiply, b))


def gcd(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    def test(record: Record) -> tuple[Scalar, Record]:
        return cast_to(b, record["y"], BOOL), record  # type: ignore[arg-type]

    def step(_: Dim, record: Record) -> Record:
        larger, smaller = (value for value in record.values() if isinstance(value, Scalar))
        return {"x": smaller, "y": Scalar(x.kind, _op(b, "remui", larger, smaller))}

    found = repeated(b, {"x": absolute(b, x), "y": absolute(b, y)}, test, step)["x"]
    assert isinstance(found, Scalar)
    return found


def lcm(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return multiply(b, floor_divide(b, absolute(b, x), gcd(b, x, y)), absolute(b, y))


def _same(b: Tracer, x: Scalar) -> Scalar:
    return x


OPERATIONS: dict[str, Callable[..., Scalar]] = {
    **{f.__name__: f for f in (negative, maximum, minimum, absolute, sign, floor_divide, remainder, fmod)},
    **{f.__name__: f for f in (bitwise_and, invert, right_shift, power, gcd, lcm)},
    **{name: partial(compare, name) for name in (*_PREDICATES, "equal", "not_equal")},
    **dict.fromkeys(("positive", "conjugate", "floor", "ceil", "trunc"), _same),
    **dict.fromkeys(("isnan", "isinf"), lambda b, x: Scalar(BOOL, False)),
    "isfinite": lambda b, x: Scalar(BOOL, True),
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "square": lambda b, x: multiply(b, x, x),
    "fmax": maximum,
    "fmin": minimum,
    "bitwise_or": partial(_bitwise, "ori"),
    "bitwise_xor": partial(_bitwise, "xori"),
    "bitwise_count": lambda b, x: Scalar(x.kind, b.value("math.ctpop", b.machine(absolute(b, x)))),
    "left_shift": partial(_shift, "shli"),
}
