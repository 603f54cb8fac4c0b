"""Spares a compile whose result this machine could not run."""

from loopweave._support.errors import LoopweaveError
from loopweave._target.cpu import Target, missing_on_host


def require_runnable(target: str, cpu: Target, hint: str) -> None:
    if missing := missing_on_host(cpu):
        raise LoopweaveError(f"this machine cannot run code for {cpu.cpu}: it lacks {', '.join(missing)}", hint=hint)
    if target == "cuda":
        from loopweave._runtime.gpus import require_cuda_driver

        require_cuda_driver()
