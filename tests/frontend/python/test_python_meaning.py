"""Each construct gives what the interpreter gives: values, types and errors."""

import cmath
import collections
import itertools
import math

import numpy as np
import pytest
from python_oracle import assert_agrees

import loopweave

CASES = []
X = np.array([3.5, -1.25, 0.0, 8.0, 2.75])
SINGLES, INTS, BYTES = X.astype("f4"), np.array([7, -3, 0, 12, 5], "i4"), np.array([200, 100, 0, 255, 3], "u1")
M = np.arange(20.0).reshape(4, 5) % 7 - 2
Z = X + 1j * X[::-1]
EDGES = np.array([0.0, -0.0, 1.0, -1.0, 2.5, -7.5, 1e-310, 1e300, np.inf, -np.inf, np.nan])
TABLE, STEPS = np.array([[1, 2], [3, 4]], "i2"), tuple(range(0, 60, 3))
Point = collections.namedtuple("Point", "x y")


class Odd(Exception):
    pass


def calls(*arguments):
    """Each item is the arguments of one call."""

    def register(function):
        CASES.append(pytest.param(function, arguments, id=function.__name__))
        return function

    return register


@calls([M, 4], [M, 1], [M, 0])
def a_temporary_in_a_loop_that_does_not_run(a, n):
    for i in range(1, n - 1):
        a[2:n, 0 : max(n - 2, 0)].T[...] = (a[0 : max(n - 2, 0), 1 : max(n - 1, 0)] @ a[0 : max(n - 2, 0), i]) % 7
    return a


@calls([SINGLES], [BYTES], [INTS], [SINGLES[:0]], [X > 0])
def a_sum_takes_the_type_of_its_terms(x):
    whole, real = 0, 0.0
    for v in x:
        whole += v
        real += v
    return whole, real, real / len(x)


@calls([SINGLES], [BYTES], [INTS])
def a_choice_keeps_its_type(x):
    out = np.zeros((3, len(x)))
    for i, v in enumerate(x):
        least = max(100, v)
        out[0, i], out[1, i], out[2, i] = least + least + least, min(v, 0.1) * 3, (v or 7) // 2
    return out


@calls([BYTES, 3], [BYTES, 300], [BYTES, -1])
def python_ints_must_fit(x, k):
    return x[0] < k, x[0] / k, x[1] + k


@calls(
    [INTS, 5],
    [INTS, 2**31],
    [INTS, np.int64(2**31)],
    [BYTES, np.int64(300)],
    [BYTES, -1.5],
    [INTS, math.nan],
    [INTS, 1e10],
)
def stores_are_checked(x, value):
    x[0] = value


@calls(
    *([a, b] for a in (7, -7, 7.5) for b in (2, -2, 0)), [np.int64(-(2**63)), np.int64(-1)], [np.int8(7), np.int8(0)]
)
def divisions(a, b):
    return a // b, a % b, a / b, divmod(a, b)


@calls([EDGES], [EDGES.astype("f4")])
def floats_at_their_edges(x):
    p, q = x[:, None], x[None, :]
    return (
        p // q,
        p % q,
        np.maximum(p, q),
        np.fmin(p, q),
        np.hypot(p, q) / 1e300,
        np.arctan2(p, q),
        np.sign(x),
        np.cbrt(x / 1e290),
    )


@calls(
    [2, 10], [2, -2], [0, -1], [2.0, 62], [10.0, 22], [-8.0, 3], [np.int32(2), -1], [np.float32(1.5), 2.5], [0.0, -0.5]
)
def powers(a, b):
    return a**b == pow(a, b), a**b, a**2, a**0


@calls([np.array([2**62, -(2**63), 2**63 - 1, 5]), 2**63 - 1, -(2**63)], [np.arange(4), 3, 1])
def extreme_integers_compare_rightly(a, high, low):
    count, first, second = 0, a[0], a[1]
    for i in range(len(a)):
        count += (low < i < high) + 2 * (i > second) + 4 * (first > second) + 8 * (first + i > a[2])
    return count, high > low, min(high, low), low < 5, a[:high]


@calls([np.array([0.0, -0.0, 1, -1, 2, -2, 0.5, 3, 31, 1e-320, np.inf, -np.inf, np.nan])])
def powers_and_logarithms_at_their_edges(x):
    p = x[:, None] ** x
    return np.where(np.isfinite(p), np.tanh(p), p), np.signbit(p) & (p == p), np.exp2(-x), np.log2(x), np.log10(x)


@calls([X, 4], [X, 1])
def each_iteration_makes_an_array_of_its_own(x, n):
    kept, new = None, np.zeros(3)
    for i in range(n):
        old, new, scaled = new, np.zeros(3) + i, x * i
        old[0] = 5
        new[1] = old[0] + old[1]
        if i == 1:
            kept = scaled
        scaled[0] += 1
    return old, new, kept, scaled


@calls([1], [29], [31], [49])
def whole_logarithms(k):
    return int(math.log2(2**k)), int(math.log10(10 ** (k // 3))), int(2.0**k), int(np.exp2(k)), math.isqrt(2**k)


@calls([5, 2], [-5, 70], [5, -1], [np.uint8(200), np.uint8(9)], [np.int16(-5), np.int16(3)])
def bits(a, k):
    return a >> k, a << k % 8, ~a, a & k, a | k, a ^ k


@calls([0.5], [-1.0], [0.0], [1000.0], [math.nan], [math.inf], [np.float32(2.5)])
def math_raises(x):
    return math.sqrt(x), math.log(x), math.exp(x), math.floor(x), round(x), math.sin(x), math.erfc(x)


@calls([2.675], [-0.4], [6.0], [30.25])
def rarer_math(x):
    numbers = (
        round(x, 2),
        math.lgamma(x),
        math.gamma(x) / math.gamma(x + 1),
        math.erfc(x),
        math.ldexp(x, 3),
        math.fmod(x, 2),
    )
    k = int(x) + 1
    return (
        numbers,
        math.modf(x),
        math.gcd(k, 12),
        math.comb(k, 2),
        math.factorial(k % 9),
        pow(k, 99, 2**40 + 1),
        math.isclose(x, 6),
    )


@calls([Z, 2 - 1j], [Z.astype("c8")[::-1], 0.5], [Z, 0j])
def complex_numbers(z, w):
    z[0] = z[1] * w + z[3].conjugate() / z[4]
    return abs(z), np.sqrt(z), z**3, z.real - z.imag, np.angle(z), z @ z, cmath.exp(w), 1 / w, z[2] == w


@calls([X, 0], [X, -5], [X, 5], [X, -6], [X[::-2], np.int8(-1)])
def subscripts_wrap(x, i):
    return x[i], STEPS[i], TABLE[i % 2, -1], (1, 2.5, x[0])[i % 3]


@calls(*([X, *ends] for ends in itertools.product((-9, -2, 0, 3, 9), (-9, -1, 4, 9), (-2, -1, 0, 1, 3))))
def slices_and_ranges(x, start, stop, step):
    total = 0
    for i in range(start, stop, step):
        total = total * 3 % 1000 + i
    return x[start:stop:step], x[:stop:step], x[start::step], total, len(range(start, stop, step))


@calls([M, 3.0], [M, 9.0], [M[:0], 1.0], [M.T, -2.0])
def jumps(m, wanted):
    for i, row in enumerate(m):
        for j in reversed(range(len(row))):
            if row[j] < 0:
                continue
            if row[j] == wanted:
                return i, j
            if row[j] > 3:
                break
        else:
            m[i, 0] = 99
    return i


@calls([INTS], [INTS[:0]])
def none_until_found(x):
    best = previous = None
    for i, v in enumerate(x):
        if best is None or v > best:
            best = v
        if i > 0:
            x[i] = previous
        previous = v
    return best


def scaled(x, by=2, *more, shift=0):
    return x * by + shift + len(more)


@calls([X])
def calls_of_functions(x):
    def inner(k):
        return x[k] + offset

    offset, point = 1, Point(2, y=x[0])
    first, *rest = [inner(k) for k in range(3)]
    return (
        scaled(x),
        scaled(1, 3, *rest, shift=first),
        (lambda p: p.x + p[1])(point),
        max(x),
        min(v * v for v in x if v),
    )


def doubled(function):
    def wrapper(*arguments, **keywords):
        return 2 * function(*arguments, **keywords)

    return wrapper


twice_scaled = doubled(doubled(scaled))


@calls([X, 5], [X, -300])
def wrappers_and_small_things(x, start):
    total = sum((x * start for x in x), start=1) + sum(i * i for i in range(1, 9, 2)[::-1][1:])
    spare = twice_scaled(x, shift=1)
    del x
    return total, spare, start.bit_length(), start.bit_count()


def bump(x):
    x += 1
    return x[0]


@calls([X])
def an_expression_is_read_before_a_later_call_writes(x):
    return x * 2 + bump(x)


@calls([M], [np.asfortranarray(M)], [M[::-1, ::2]])
def views_share_memory(m):
    row, flipped = m[1], m.T[::-1]
    row += 1
    m[1:] = m[:-1]
    m[:, ::-1] += m
    flipped[0, 1:3] = 5, 6
    return m, row, flipped[1:], m[None, ..., 1]


@calls([M, M[0]], [M, M[:1, 0]], [M[:, :1], M[0]], [M, M[0, :2]], [M[:0], M[0]])
def broadcasting(m, v):
    m[:] = (m + v)[:, : m.shape[1]]
    return m * v


@calls([M], [M.astype("i2")], [M > 0], [M[:0]])
def reductions(m):
    totals = (
        m.sum(),
        m.sum(0),
        m.mean(axis=1, keepdims=True),
        m.any(),
        m.cumsum(1),
        np.count_nonzero(m),
        m.var(0),
        m.prod(-1),
    )
    return totals, m.max(0), np.argmin(m), m.argmax(axis=0)


@calls([EDGES])
def nan_wins_a_reduction(x):
    return x.max(), x.argmin(), max(x), np.nanmax(x), np.sort(x), np.median(x), np.argsort(x[2:])


@calls([M, np.array([3, -1, 0])], [M, np.array([4])])
def arrays_of_subscripts(m, i):
    m[i, 1:3] += 10
    m[m < 0] *= 2
    np.add.at(m, (i % 2, i), 1)
    return m[i], m[:, i], m[i[:, None], i], m[m[:, 0] > 0], np.where(m > 9), m.take(i)


@calls([M])
def shapes(m):
    m.reshape(2, -1)[1, 3] = m.ravel()[7]
    joined = np.concatenate((m, m[:1] * 2)), np.stack([m, -m], axis=-1), np.tile(m[0], 2), np.repeat(m, 2, axis=1)
    padded = np.pad(m, ((1, 0), (2, 7)), "reflect"), np.pad(m, 2), np.roll(m, -7), np.diff(m, axis=0), np.tril(m)
    return joined, padded, m[1:3].reshape(5, 2), m.T.ravel(), np.meshgrid(m[0], m[1, :2]), np.trace(m), np.eye(3, 4, 1)


@calls([M, X])
def products_and_algorithms(m, x):
    sums = (
        np.einsum("ij,kj->ik", m, m),
        np.tensordot(m, m.T, 1),
        np.inner(m, x),
        np.cross(x[:3], x[2:]),
        np.average(x, weights=x),
    )
    lines = (
        np.convolve(x, m[0, :2], "same"),
        np.correlate(x, x[:3]),
        np.interp(x, np.arange(5), x),
        np.arange(0.5, x[0], 0.7),
    )
    return sums, lines, np.allclose(x, x + 1e-9), np.round(x, 1), np.nan_to_num(x / x), np.finfo(x.dtype).eps


@calls([X, 0], [X, 1], [X, 2], [X, 5])
def arrays_change_places(x, steps):
    a, b, kept = x, np.ones(5), x
    for t in range(steps):
        b[t] = a[t] + 1
        a, b = b, a
    for t in range(steps):
        kept, a = a, a[::-1] + t
    grown = b[:1]
    while len(grown) < steps:
        grown = np.append(grown, grown.sum())
    a[0] = -1
    return a, b, kept, grown


@calls([1], [2], [3], [4])
def raising(k):
    assert k != 1, "one"
    if k == 2:
        raise ValueError(f"{k} is two")
    return np.zeros(k - 4)


@calls([3, None, "sum"], [3, X, "max"], [True, (1, 2.5), np.float32])
def constants_decide_branches(k, extra, how):
    if extra is not None and isinstance(extra, tuple):
        return how(extra[1]) + k
    return k if how == "sum" else extra.max()


@pytest.mark.parametrize(("function", "arguments"), CASES)
@pytest.mark.sampled(5)
def test_as_in_the_interpreter(function, arguments):
    kernel = loopweave.kernel(function, cache=False)
    for each in arguments:
        assert_agrees(kernel, *each, tolerance=1e-6 if "32" in repr(each) or "64)" in repr(each) else 1e-12)


def test_an_error_has_its_class_and_its_line():
    @loopweave.kernel
    def checked(x, i):
        if x[i] % 2:
            raise Odd("it is odd")

    first = checked.python_function.__code__.co_firstlineno
    with pytest.raises(Odd, match=f"{__file__}:{first + 3}: it is odd"):
        checked(INTS, 0)
    with pytest.raises(IndexError, match=f"{__file__}:{first + 2}: "):
        checked(INTS, 5)
