"""Mutated MLIR text gets a located error or a result, never a traceback."""

import random
import re
from pathlib import Path

import pytest
from mlir_oracle import optimized
from random_programs import RandomProgram
from tiers import draws

from loopweave._codegen.llvm.module import emit_plain
from loopweave._codegen.llvm.supported import check_supported
from loopweave._driver.passes import PASSES, passes_named, run_passes
from loopweave._ir.diagnostics import IRError
from loopweave._ir.text.parser import parse_module
from loopweave._target.cpu import host
from loopweave._tools.opt import PLAIN_PASSES

ROOT = Path(__file__).parents[2]
COUNT, BATCH = draws(3000), 250
TOKEN = re.compile(r'[%@#!^]?[\w.]+|"[^"\n]*"|\s+|.', re.S)
ODD = [
    "0",
    "-1",
    "99999999999999999999",
    "9223372036854775807",
    "?",
    "f64",
    "i1",
    "i7",
    "index",
    "bf16",
    "\0",
    "é",
    '"',
    "tensor<4xf32>",
    "vector<2x2xf32>",
]
FLAGS = [name for name in PASSES if name != "test-loop-fusion"]
FLAGS += [f"test-loop-fusion={mode}" for mode in PASSES["test-loop-fusion"].options]


def seeds():
    files = [*sorted((ROOT / "tests/filecheck").glob("*.mlir")), ROOT / "examples/matmul.mlir"]
    parts = [part for file in files for part in file.read_text().split("// -----")]
    # Valid inputs are tried more often, since only they can lead into the passes.
    texts = [re.sub("//.*", "", part) for part in parts for _ in range(1 if "expected-error" in part else 4)]
    return texts + [RandomProgram(seed).text for seed in range(5)]


def mutate(text, generator):
    tokens = TOKEN.findall(text)
    words = [n for n, token in enumerate(tokens) if not token.isspace()]
    for _ in range(generator.choice([1, 1, 1, 2, 4])):
        place = generator.choice(words)
        # Swapping in a token of the same kind often keeps the text parsable, and so reaches the passes.
        alike = [
            t for t in tokens if t and (t[0] == tokens[place][:1] or (t.isdigit() and tokens[place].isdigit()))
        ] or [""]
        tokens[place] = generator.choice(
            [generator.choice(alike)] * 4 + ["", generator.choice(ODD), generator.choice(tokens), tokens[place] * 2]
        )
    lines = "".join(tokens).split("\n")
    if generator.random() < 0.2:
        lines.insert(generator.randrange(len(lines)), lines.pop(generator.randrange(len(lines))))
    return "\n".join(lines)


def translate(text):
    module = parse_module(text, "mutant.mlir")
    check_supported(module)
    run_passes(module, passes_named(PLAIN_PASSES))
    return emit_plain(module, host())


@pytest.mark.filterwarnings("ignore:.*has no effect here")
@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
@pytest.mark.sampled(3)
def test_mutants(first):
    texts, outcomes = seeds(), set()
    for seed in range(first, first + BATCH):
        generator = random.Random(seed)
        text = mutate(generator.choice(texts), generator)
        try:
            optimized(text, "convert-krnl-to-affine", *generator.sample(FLAGS, 2))
            outcomes.add(translate(text) and "translated")
        except IRError as error:
            assert error.diagnostic.line > 0, text
            outcomes.add("refused")
        except Exception as error:
            raise AssertionError(f"mutant {seed}:\n{text}") from error
    assert outcomes == {"translated", "refused"}
