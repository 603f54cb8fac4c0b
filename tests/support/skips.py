"""With `CI` set, a test that skips fails instead, unless the reason is the machine's hardware."""

import os

import pytest

_HARDWARE = "hardware: "


def for_hardware(reason):
    """The reason for a skip that no installation could prevent."""
    return _HARDWARE + reason


def _refuse_skip(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        if not (reason := reason.removeprefix("Skipped: ")).startswith(_HARDWARE):
            report.outcome, report.longrepr = "failed", f"{path}:{line}: no test may skip in CI: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
