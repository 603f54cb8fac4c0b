"""`--verify-diagnostics`: compares diagnostics with the `expected-...` comments of their source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopweave._ir.diagnostics import Diagnostic, IRError

_EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(@([+-]\d{1,9}|above|below|unknown))? *\{\{(.*)\}\}"
)


@dataclass(frozen=True)
class _Expectation:
    severity: str
    text: str
    pattern: re.Pattern[str]
    target: int
    line: int
    column: int

    def is_met_by(self, diagnostic: Diagnostic) -> bool:
        is_placed = (diagnostic.severity, diagnostic.line) == (self.severity, self.target)
        return is_placed and self.pattern.search(diagnostic.message) is not None


def _expectations(text: str, first_line: int) -> Iterator[_Expectation]:
    matches = {number: _EXPECTATION.search(line) for number, line in enumerate(text.split("\n"), first_line)}
    for line, match in matches.items():
        if match is None:
            continue
        severity, is_regex, _, where, body = match.groups()
        target = 0 if where == "unknown" else line
        if where in ("above", "below"):
            while matches.get(target):
                target += 1 if where == "below" else -1
        elif where and target:
            target += int(where)
        # With `-re`, the parts of the text that stand in double braces are regular expressions.
        parts = re.split(r"\{\{(.*?)\}\}", body) if is_regex else [body]
        try:
            pattern = re.compile("".join(f"(?:{part})" if n % 2 else re.escape(part) for n, part in enumerate(parts)))
        except (re.error, OverflowError, RecursionError) as error:
            raise IRError(
                Diagnostic("error", f"invalid regular expression: {error}", line, match.start() + 1)
            ) from None
        yield _Expectation(severity, body, pattern, target, line, match.start() + 1)


def mismatches(text: str, first_line: int, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that nothing expects, and for each expectation that nothing meets."""
    try:
        expectations = list(_expectations(text, first_line))
    except IRError as error:
        return [error.diagnostic]
    seen = [each for diagnostic in diagnostics for each in (diagnostic, *diagnostic.notes)]
    unexpected = [d for d in seen if not any(expectation.is_met_by(d) for expectation in expectations)]
    unmet = [e for e in expectations if not any(map(e.is_met_by, seen))]
    return [Diagnostic("error", f"unexpected {d.severity}: {d.message}", d.line, d.column) for d in unexpected] + [
        Diagnostic("error", f'expected {e.severity} "{e.text}" was not produced', e.line, e.column) for e in unmet
    ]
