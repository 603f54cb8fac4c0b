"""Rewrites the table of ops in docs/ops.md from the code."""

import re
from collections import defaultdict
from pathlib import Path

import onnx

import loopweave._frontend.onnx.ops  # noqa: F401
from loopweave._frontend.onnx.functions import has_body
from loopweave._frontend.onnx.registry import LOWERINGS

PAGE = Path(__file__).parents[1] / "docs/ops.md"


def families():
    own, foreign = defaultdict(list), defaultdict(list)
    for name, (lowering, *_) in sorted(LOWERINGS.items()):
        domain, _, op = name.rpartition(".")
        function = getattr(lowering.function, "func", lowering.function)
        (foreign[f"`{domain}`"] if domain else own[function.__module__.rpartition(".")[2]]).append(op)
    return dict(sorted(own.items())) | foreign


def others():
    schemas = (schema for schema in onnx.defs.get_all_schemas() if not schema.domain and schema.name not in LOWERINGS)
    found = {"from ONNX's own function bodies": [], "**not supported**": []}
    for schema in sorted(schemas, key=lambda schema: schema.name):
        found["from ONNX's own function bodies" if has_body(schema) else "**not supported**"].append(schema.name)
    return found


def updated_page():
    rows = "".join(f"| {family} | {', '.join(names)} |\n" for family, names in (families() | others()).items())
    return re.sub(r"(\| Family \| Ops \|\n\|---\|---\|\n)(?:\|.*\n)*", lambda match: match[1] + rows, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(updated_page())
