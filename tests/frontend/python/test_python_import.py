"""Where source is found, what is refused, and the form of the loops that come out."""

import re
import runpy
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from python_kernels import CASES, images, polybench, searches

from loopweave._driver.kernels.arguments import kind_of
from loopweave._frontend.python.importer import import_function
from loopweave._frontend.python.interface import Mode
from loopweave._frontend.python.references import references_of
from loopweave._frontend.python.syntax import statements
from loopweave._ir.text.printer import format_op
from loopweave._ir.verifier import verify
from loopweave._support.errors import LocatedError

X = np.zeros(4)


def text_of(function, *arguments, mode=Mode.FAST):
    module = import_function(function, [kind_of(value, lambda _: False) for value in arguments], mode).module
    verify(module)
    return format_op(module)


def checks_in(text):
    return len(re.findall(r'cf\.assert %\w+, "\w+Error', text))


@pytest.fixture
def defined(tmp_path):
    def define(body):
        text = "import numpy as np\nTABLE = np.ones(2)\ndef f(x):\n" + textwrap.indent(body, "    ")
        (tmp_path / "f.py").write_text(text)
        return runpy.run_path(str(tmp_path / "f.py"))["f"]

    return define


@pytest.mark.parametrize(
    ("body", "column", "problem"),
    [
        ("y = {}", 9, "a dict is not supported"),
        ("print(x)", 5, "print cannot be called"),
        ("é = np.linalg.inv(x)", 9, "np.linalg.inv cannot be called"),
        ("return x[0.5]", 12, "a subscript must be an integer, not a Python float"),
        ("return x[0, 0]", 12, "too many subscripts"),
        ("return 1 if x else 0", 17, "ambiguous"),
        ("return f(x)", 12, "recursion"),
        ("return y", 12, "'y' is not defined"),
        ("TABLE[0] = 1", 5, "a constant, and cannot be written"),
        ("y = [0]; y[0] = 1", 14, "items of a list"),
        ("y = x.astype(int); y += 0.5", 24, "cannot store this float64"),
        ("x.sum(axis=len(x))", 5, "must be known when compiling"),
        ("x.sum(where=x)", 5, "unexpected keyword argument 'where'"),
        ("x[0] = int(x[1]) + 2**64", 12, "does not fit in 64 bits"),
        ("with x: pass", 5, "'with' is not supported"),
    ],
)
def test_a_refusal_has_its_line_and_a_caret(defined, body, column, problem):
    with pytest.raises(LocatedError, match=re.escape(problem)) as refusal:
        text_of(defined(body), X)
    place, line, caret = str(refusal.value).splitlines()[:3]
    assert f"f.py:4:{column}: error: " in place and line == f"    {body}" and caret == " " * (column - 1) + "^"


def test_too_many_copies_of_the_code_are_refused(defined, monkeypatch):
    monkeypatch.setattr(statements, "_MAX_DISPATCHES", 6)
    choices = "y = np.zeros(4, np.float32)\n" + "".join(f"a{n} = x if x[{n}] > 0 else y\n" for n in range(3))
    assert "scf.if" in text_of(defined(choices + "x[0] = a0[0] + a1[0]"), X)
    with pytest.raises(LocatedError, match="over 6 copies of the code"):
        text_of(defined(choices + "x[0] = a0[0] + a1[0] + a2[0]"), X)


def test_a_refusal_in_a_helper_names_the_call(defined):
    with pytest.raises(LocatedError, match=r"(?s)f.py:5:16: error.*f.py:6:5: note: it is called here"):
        text_of(defined("def g():\n    return {}\ng()"), X)


def test_source_that_has_changed_is_refused(defined, tmp_path):
    function = defined("return x[0] + 1")
    (path := tmp_path / "f.py").write_text(path.read_text().replace("+", "-"))
    with pytest.raises(LocatedError, match="has changed"):
        text_of(function, X)
    assert "subf" in text_of(defined("return x[0] - 1"), X)


def test_lambdas_on_one_line_are_told_apart():
    first, second = lambda x: x[0] + 1, lambda x: x[0] * 2
    assert "addf" in text_of(first, X) and "mulf" in text_of(second, X)


SCRIPT = "import math, loopweave\n@loopweave.kernel\ndef f(x):\n    return math.sqrt(x)\nprint(f(9.0))"
IN_NOTEBOOK = f"from IPython import InteractiveShell\nInteractiveShell().run_cell({SCRIPT!r}).raise_error()"


@pytest.mark.parametrize("command", [SCRIPT, IN_NOTEBOOK], ids=["command", "notebook"])
@pytest.mark.long
def test_source_without_a_file(command):
    pytest.importorskip("IPython")
    assert subprocess.check_output([sys.executable, "-c", command], text=True).strip() == "3.0"


def test_the_digest_follows_what_a_function_refers_to():
    def make(scale, table):
        def helper(x):
            return x * scale

        return lambda x: helper(x) + table[0]

    digests = [references_of(make(*parts)).digest for parts in ((2, X), (2, X.copy()), (3, X), (2, X + 1), (2.0, X))]
    assert digests[0] == digests[1] and len(set(digests)) == 4
    references = references_of(make(2, table := X.copy()))
    assert references.are_current()
    table[0] = 1
    assert not references.are_current()


@pytest.mark.parametrize(
    "function", [polybench.gemm, polybench.heat, polybench.wave, images.bilateral, searches.insertion_sort]
)
def test_ordinary_loops_have_no_checks_and_carry_no_memref(function):
    text = text_of(function, *CASES[function](8))
    assert checks_in(text) == 0 and not re.search(r"(yield|select|condition).*memref", text)


def test_a_sum_that_starts_as_zero_is_one_carried_value(defined):
    text = text_of(defined("s = 0\nfor v in x:\n    if v > 0:\n        s += v\nreturn s"), X.astype("f4"))
    assert re.search(r"iter_args\(%\w+ = %\w+\) -> \(f32\)", text)


def test_only_the_fast_code_assumes(defined):
    function = defined("for i in range(4):\n    x[i] = 0")
    assert "host.assumed" in (fast := text_of(function, X)) and checks_in(fast) == 0
    assert "host.assumed" not in (general := text_of(function, X, mode=Mode.GENERAL)) and checks_in(general) == 1


@pytest.mark.parametrize("subscript", ["i - 1", "(i + 1) % len(x)", "min(max(i - 2, 0), len(x) - 1)", "i:i + 64"])
def test_wraps_and_clamps_are_neither_checked_nor_assumed_away(defined, subscript):
    text = text_of(defined(f"for i in range(len(x)):\n    x[{subscript}] += 1"), X)
    assert "cf.assert" not in text
