"""The generated elementary functions against mpmath, in ulp, and against NumPy at special values."""

import math

import mpmath
import numpy as np
import pytest
from models import compiled, model_of

# The op, its NumPy twin, and the largest magnitude tried.
FUNCTIONS = {
    "Exp": (np.exp, 80), "Log": (np.log, 1e30), "Tanh": (np.tanh, 30), "Erf": (None, 7),
    "Sin": (np.sin, 1e9), "Cos": (np.cos, 1e9), "Tan": (np.tan, 1e9),
    "Asin": (np.arcsin, 1), "Acos": (np.arccos, 1), "Atan": (np.arctan, 1e20),
    "Sinh": (np.sinh, 80), "Cosh": (np.cosh, 80),
    "Asinh": (np.arcsinh, 1e30), "Acosh": (np.arccosh, 1e30), "Atanh": (np.arctanh, 1),
}  # fmt: skip
TYPES = [("float", np.float32), ("double", np.float64)]
MAX_ULP = 6


def unary(op, kind):
    function = compiled(model_of(f"{kind}[n] x", "y", f"y = {op}(x)"))
    return lambda x: function.run([x])[0]


@pytest.mark.parametrize(("kind", "dtype"), TYPES)
@pytest.mark.parametrize("op", FUNCTIONS)
def test_function(op, kind, dtype):
    twin, largest = FUNCTIONS[op]
    function, generator = unary(op, kind), np.random.default_rng(0)
    sizes = np.concatenate([np.geomspace(1e-12, largest, 700), generator.uniform(0, min(largest, 10), 1300)])
    x = (sizes + (op == "Acosh")) * (1 if op in ("Log", "Acosh") else generator.choice([-1, 1], len(sizes)))
    x = x.astype(dtype)[np.abs(x) != 1]
    with mpmath.workdps(40):
        exact = np.array([float(getattr(mpmath, op.lower())(float(value))) for value in x])
    assert (np.abs(function(x) - exact) / np.spacing(np.abs(exact).astype(dtype))).max() <= MAX_ULP

    info = np.finfo(dtype)
    specials = [0, 1, 2, np.inf, np.nan, info.smallest_subnormal, info.tiny, 88.7, 89.4, 100, 709.7, 710.4, 740, 1000]
    specials += [] if dtype == np.float64 and op in ("Sin", "Cos", "Tan") else [1e30, info.max]
    x = np.array([*specials, *(-np.array(specials))], dtype)
    with np.errstate(all="ignore"):
        expected = (twin or np.vectorize(math.erf))(x.astype(np.float64)).astype(dtype)
    found = function(x)
    np.testing.assert_allclose(found, expected, rtol=MAX_ULP * info.eps, atol=info.smallest_subnormal)
    np.testing.assert_array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize(("kind", "dtype"), TYPES)
def test_power(kind, dtype):
    values = np.array([0, 0.3, 0.5, 1, 2, 2.5, 3, 17, 1e30, np.inf, np.nan], dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.concatenate([values, -values])] * 2))
    (found,) = compiled(model_of(f"{kind}[n] x, {kind}[n] e", "y", "y = Pow(x, e)")).run([x, y])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, np.power(x, y), rtol=2e-7 if dtype == np.float32 else 1e-13)


@pytest.mark.parametrize("exponent", [-2, -1, 0, 0.5, 1, 2, 3, 2.5])
def test_constant_power(exponent):
    x = np.array([-np.inf, -2, -0.0, 0, 0.1, 3, np.inf, np.nan], np.float32)
    (found,) = compiled(model_of("float[8] x", "y", "y = Pow(x, e)", e=np.float32(exponent))).run([x])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, np.float_power(x, np.full(8, exponent)), rtol=3e-7)


def test_gelu_saturates_exactly():
    x = np.array([-1e30, -1000, -20, 20, 1000, 1e30], np.float32)
    for how in ("none", "tanh"):
        np.testing.assert_array_equal(unary(f'Gelu<approximate="{how}">', "float")(x), np.maximum(x, 0))
