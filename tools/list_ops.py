"""Rewrites the table of supported ops in docs/ops.md from the code."""

import re
from collections import defaultdict
from pathlib import Path

import loopweave._frontend.ops  # noqa: F401
from loopweave._frontend.registry import LOWERINGS

PAGE = Path(__file__).parents[1] / "docs/ops.md"


def updated_page():
    families = defaultdict(list)
    for name, (lowering, *_) in sorted(LOWERINGS.items()):
        function = getattr(lowering.function, "func", lowering.function)
        families[function.__module__.rpartition(".")[2]].append(name)
    rows = "".join(f"| {family} | {', '.join(names)} |\n" for family, names in sorted(families.items()))
    return re.sub(r"(\| Family \| Ops \|\n\|---\|---\|\n)(?:\|.*\n)*", lambda match: match[1] + rows, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(updated_page())
