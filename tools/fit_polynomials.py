"""Fits the polynomials behind the generated maths functions, and prints their module.

python tools/fit_polynomials.py > src/loopweave/_passes/math/tables.py

With the argument `gelu` it prints the one that the op Gelu holds instead.
"""

import sys

import mpmath as mp

mp.mp.dps = 60
TINY = mp.mpf(10) ** -20


def of_square(function):
    return lambda z: function(mp.sqrt(z + TINY))


def erfc_scaled(u):
    x = 3 * (1 + u) / (1 - u)
    return mp.erfc(x) * mp.exp(x * x)


HALF_LN2, QUARTER_TURN = mp.log(2) / 2 * 1.001, (mp.pi / 4 * 1.001) ** 2
# Name, what it stands for, the function, its interval, and the number of terms for float32 and float64.
POLYNOMIALS = [
    ("EXP", "(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2",
     lambda r: (mp.expm1(r + TINY) - r - TINY) / (r + TINY) ** 2, (-HALF_LN2, HALF_LN2), {32: 5, 64: 11}),
    ("LOG", "(2 atanh(s) - 2 s) / s^3, in s^2, for |s| <= 0.172",
     of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3), (0, 0.0295), {32: 3, 64: 7}),
    ("SIN", "(sin(r) - r) / r^3, in r^2, for |r| <= pi / 4",
     of_square(lambda r: (mp.sin(r) - r) / r**3), (0, QUARTER_TURN), {32: 3, 64: 7}),
    ("COS", "(cos(r) - 1) / r^2, in r^2, for |r| <= pi / 4",
     of_square(lambda r: (mp.cos(r) - 1) / r**2), (0, QUARTER_TURN), {32: 4, 64: 7}),
    ("ATAN", "(atan(t) - t) / t^3, in t^2, for |t| <= 1",
     of_square(lambda t: (mp.atan(t) - t) / t**3), (0, 1), {32: 9, 64: 21}),
    ("ERF", "erf(x) / x, in x^2, for |x| <= 1", of_square(lambda x: mp.erf(x) / x), (0, 1), {64: 12}),
    ("ERFC", "erfc(x) exp(x^2), in (x - 3) / (x + 3), for 1 <= x <= 6", erfc_scaled, (-0.5, 1 / 3), {64: 16}),
]  # fmt: skip
# Name, the function, the argument from which it is 1 in float32, and the two numbers of terms.
RATIONALS = [("ERF", mp.erf, 3.92, 6, 6), ("TANH", mp.tanh, 9.02, 5, 5)]


def fit_rational(function, limit, above, below, points=300, rounds=60):
    """Lawson's reweighted least squares, which tends to the least worst relative error."""
    xs = [limit * mp.sin(mp.pi / 2 * (n + 0.5) / points) for n in range(points)]
    samples = [(x * x, function(x) / x) for x in xs]
    weights, denominators = [mp.mpf(1)] * points, [mp.mpf(1)] * points
    for turn in range(rounds):
        scales = [mp.sqrt(w) / (y * q) for w, (_, y), q in zip(weights, samples, denominators)]
        rows = [
            [s * z**k for k in range(above)] + [-s * y * z**k for k in range(1, below)]
            for s, (z, y) in zip(scales, samples)
        ]
        matrix, values = mp.matrix(rows), mp.matrix([s * y for s, (_, y) in zip(scales, samples)])
        solution = list(mp.lu_solve(matrix.T * matrix, matrix.T * values))
        top, bottom = solution[:above][::-1], [1, *solution[above:]][::-1]
        denominators = [mp.polyval(bottom, z) for z, _ in samples]
        if turn > 5:
            errors = [abs(mp.polyval(top, z) / q / y - 1) for (z, y), q in zip(samples, denominators)]
            weights = [w * error / max(errors) + TINY for w, error in zip(weights, errors)]
    return top, bottom


def fit_normal_tail(terms=10, limit=6, points=300, rounds=40):
    """erfc(x / sqrt(2)) to the power -1/8. It is exact at 0, and errors count less where erfc is small."""
    xs = [limit * (n + 0.5) / points for n in range(points)]
    samples = [(mp.mpf(x), (2 * mp.ncdf(-x)) ** -0.125, mp.ncdf(-x) ** 0.55) for x in xs]
    weights = [mp.mpf(1)] * points
    for _ in range(rounds):
        scales = [mp.sqrt(w) * care / y for w, (_, y, care) in zip(weights, samples)]
        matrix = mp.matrix([[s * x ** (k + 1) for k in range(terms)] for s, (x, _, _) in zip(scales, samples)])
        values = mp.matrix([s * (y - 1) for s, (_, y, _) in zip(scales, samples)])
        solution = [1, *mp.lu_solve(matrix.T * matrix, matrix.T * values)][::-1]
        errors = [abs(mp.polyval(solution, x) / y - 1) * care for x, y, care in samples]
        weights = [w * error / max(errors) + TINY for w, error in zip(weights, errors)]
    return solution


def numbers(coefficients, indent):
    text = [repr(float(c)) for c in coefficients]
    lines = [", ".join(text[n : n + 4]) + "," for n in range(0, len(text), 4)]
    return "(\n" + "".join(f"{indent}    {line}\n" for line in lines) + f"{indent})"


def main():
    print('"""Coefficients, highest power first, by the width of the float. Made by tools/fit_polynomials.py."""')
    print("\n# fmt: off")
    for name, meaning, function, interval, counts in POLYNOMIALS:
        print(f"\n# {meaning}\n{name} = {{")
        for bits, count in counts.items():
            print(f"    {bits}: {numbers(mp.chebyfit(function, interval, count), '    ')},")
        print("}")
    for name, function, limit, above, below in RATIONALS:
        top, bottom = fit_rational(function, limit, above, below)
        print(f"\n# {name.lower()}(x) / x in float32, as a ratio of polynomials in x^2, for |x| <= the limit")
        print(f"{name}_LIMIT = {limit}\n{name}_ABOVE = {numbers(top, '')}\n{name}_BELOW = {numbers(bottom, '')}")
    bits = int(mp.floor(2 / mp.pi * 2 ** (28 * 7)))
    pieces = [mp.ldexp((bits >> 28 * (6 - n)) % 2**28, -28 * (n + 1)) for n in range(7)]
    print("\n# 2 / pi in pieces of 28 bits, so that a float32 times a piece is exact in float64")
    print(f"TWO_OVER_PI = {numbers(pieces, '')}")
    rest, parts = mp.pi / 2, []
    for _ in range(3):
        parts.append(float(rest))
        rest -= parts[-1]
    print(f"HALF_PI = {numbers(parts, '')}")


if __name__ == "__main__":
    print(numbers(fit_normal_tail(), "")) if sys.argv[1:] == ["gelu"] else main()
