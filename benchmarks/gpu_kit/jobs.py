"""Runs each job in a process of its own, since a kernel that faults spoils its process's use of the GPU."""

import contextlib
import fcntl
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTINGS = json.loads(os.environ.get("GPU_KIT", "{}"))
REHEARSES = SETTINGS.get("rehearses", False)


def run_until(command, deadline, **options):
    """Gives why it did not end well, or None."""
    if time.time() >= deadline:
        return "there was no time left to start it"
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
        try:
            status = process.wait(deadline - time.time())
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "it ran out of time"
        log.seek(0)
        return f"it ended with status {status}: {log.read()[-2000:]}" if status else None


def run_job(module, arguments, deadline):
    """What `module.measure(**arguments)` yields, merged. A job that fails keeps what it had yielded by then."""
    with tempfile.NamedTemporaryFile("r") as results:
        problem = run_until([sys.executable, __file__, module, json.dumps(arguments), results.name], deadline)
        found = dict(arguments)
        for line in results:
            found |= json.loads(line) if line.endswith("\n") else {}
    return found | {"problem": problem}


@contextlib.contextmanager
def alone_on_the_gpu():
    with open("gpu.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _serve(module, arguments, path):
    with tempfile.TemporaryDirectory() as folder, open(path, "w") as results:
        if REHEARSES:
            from stand_in import StandIn

            StandIn(Path(folder)).reset()
        for found in importlib.import_module(module).measure(**json.loads(arguments)):
            print(json.dumps(found), file=results, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
