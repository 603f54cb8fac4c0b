"""Shows a function's source with the remarks of a real compile under their lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from loopweave._driver.kernels.build import Build
from loopweave._driver.kernels.request import Request
from loopweave._frontend.python.interface import Mode
from loopweave._ir.diagnostics import collecting_remarks

_MARK = "^ "


def explain(request: Request) -> str:
    """Lines of the functions that it calls follow its own, if there is something to say of them."""
    with collecting_remarks() as remarks:
        build = Build(request, [Mode.FAST])
        build.run_stages()
        # The emitter decides which loops are worth threads.
        build.llvm_text()
    code = request.function.__code__
    messages: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for remark in remarks:
        place = (remark.file, remark.line) if remark.line else (code.co_filename, code.co_firstlineno)
        messages[place][remark.message] = None

    last = max(end or 0 for _, end, _, _ in code.co_positions())
    own = [(code.co_filename, line) for line in range(code.co_firstlineno, last + 1)]
    text = [f"{code.co_filename}: {code.co_name}, for {build.options.target}"]
    for file, line in own:
        text += _annotated(build.sources.get(file, ()), line, [*messages.pop((file, line), ())])
    for file in sorted({file for file, _ in messages}):
        text.append(f"\n{file}: in what it calls")
        for line in sorted(line for other, line in messages if other == file):
            text += _annotated(build.sources.get(file, ()), line, [*messages[file, line]])
    return "\n".join(text)


def _annotated(source: Sequence[str], line: int, messages: Sequence[str]) -> list[str]:
    shown = source[line - 1].rstrip() if line <= len(source) else ""
    indent = shown[: len(shown) - len(shown.lstrip())]
    return [f"{line:>5} | {shown}".rstrip(), *(f"{'':>5} | {indent}{_MARK}{message}" for message in messages)]
