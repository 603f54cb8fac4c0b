"""The command line. Results go to standard output; progress and errors to standard error."""

from __future__ import annotations

import json
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from loopweave._driver import api
from loopweave._driver.opening import open_model
from loopweave._driver.options import PRECISIONS, cpu_names, make_options
from loopweave._driver.stages import format_stages, stages_of
from loopweave._runtime.model import Model
from loopweave._runtime.saved.file import open_saved
from loopweave._runtime.signature import format_shape
from loopweave._support.errors import InternalError, LocatedError, LoopweaveError
from loopweave._support.files import write_text
from loopweave._support.version import __version__
from loopweave._target.cores import thread_count
from loopweave._target.cpu import CPU_NAMES, host
from loopweave._target.gpu import DEFAULT_GPU, GPUS
from loopweave._target.names import TARGETS
from loopweave._tools.arrays import as_array, make_up_inputs, read_arrays, write_arrays
from loopweave._tools.bench import compare
from loopweave._tools.generate import generate_command
from loopweave._tools.profile import format_profile, time_kernels

_PATH = click.Path(path_type=Path)
Command = Callable[..., int | None]


def _parse_dims(_context: click.Context, _option: click.Parameter, settings: Sequence[str]) -> dict[str, int]:
    pairs = [setting.rpartition("=") for setting in settings]
    for setting, (name, _, size) in zip(settings, pairs):
        if not name or not size.isdecimal():
            raise click.BadParameter(f"{setting!r} is not of the form NAME=N")
    return {name: int(size) for name, _, size in pairs}


def _check_cpus(context: click.Context, option: click.Parameter, setting: str) -> str:
    known = click.Choice(CPU_NAMES, case_sensitive=False)
    return ",".join(known.convert(name, option, context) for name in cpu_names(setting))


def _compile_options(command: Command) -> Command:
    """The arguments of `loopweave.compile`, under the same names."""
    for decorate in (
        click.option("--cache/--no-cache", default=True, help="Use the disk cache of compiled models."),
        click.option("--fuse/--no-fuse", default=True, help="Fuse loops."),
        click.option("--precision", type=click.Choice(PRECISIONS), default="fp32"),
        click.option("--dim", "dims", multiple=True, metavar="NAME=N", callback=_parse_dims, help="Fix a dimension."),
        click.option(
            "--cpu",
            default="host",
            metavar=f"[{'|'.join(CPU_NAMES)}]",
            callback=_check_cpus,
            help="The instruction set. A library may have several, between commas.",
        ),
        click.option("--gpu", type=click.Choice(tuple(GPUS)), default=DEFAULT_GPU, help="The oldest GPU to run on."),
        click.option("--target", type=click.Choice(TARGETS), default="cpu"),
        click.argument("model", type=_PATH),
    ):
        command = decorate(command)
    return command


_inputs_option = click.option(
    "--input", "inputs", type=_PATH, metavar="IN.npz", help="Inputs by name, or a .npy for the only one; else made up."
)
_threads_option = click.option("--threads", type=int, help="By default, every core that may be used.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="loopweave")
def cli() -> None:
    """Compile ONNX models and loop kernels to native code."""


def _refuse_overwriting(model: Path, output: Path | None) -> None:
    if output is not None and output.exists() and model.exists() and output.samefile(model):
        raise LoopweaveError(f"{output}: this is the model itself, which would be lost")


@cli.command("compile")
@_compile_options
@_threads_option
@click.option("--emit", metavar="STAGE", help="Write this stage as text. `--emit stages` lists them.")
@click.option("--locations", is_flag=True, help="With --emit, show the node or the line that each op stems from.")
@click.option("-o", "--output", type=_PATH, help="The library to save, such as model.so. With --emit, the text's file.")
@click.option("--name", help="What the library's C functions start with. By default, its file's name.")
def compile_command(
    model: Path, emit: str | None, output: Path | None, name: str | None, cache: bool, locations: bool, **options: Any
) -> None:
    """Save a model as a library, or show a stage. With neither, fill the cache and list inputs and outputs."""
    _refuse_overwriting(model, output)
    if emit == "stages":
        write_text(format_stages(stages_of(make_options(**options), is_mlir=open_model(model).is_mlir)), output)
        return
    if emit is not None:
        from loopweave._driver import pipeline

        write_text(pipeline.emit(open_model(model), make_options(**options), emit, locations=locations), output)
        return
    if output is not None:
        from loopweave._driver.saving import save_model

        choices = [make_options(cpu=cpu, **options) for cpu in cpu_names(options.pop("cpu"))]
        save_model(choices, lambda settings: api.obtain(open_model(model), settings, cache), output, name)
        return
    compiled = api.compile(model, cache=cache, **options)
    for role, ports in (("input", compiled.inputs), ("output", compiled.outputs)):
        for port in ports:
            kind = port.type if port.dtype == object else port.dtype
            click.echo(f"{role} {port.name!r}: {kind}{'' if port.shape is None else format_shape(port.shape)}")


def _feeds(compiled: Model, inputs: Path | None) -> dict[str, NDArray[Any]]:
    if inputs is not None:
        return read_arrays(inputs, [port.name for port in compiled.inputs])
    feeds = make_up_inputs(compiled.inputs, batched=bool(compiled._signature.declared))
    for name, array in feeds.items():
        click.echo(f"made up input {name!r}: {array.dtype}{format_shape(array.shape)}", err=True)
    return feeds


@cli.command("run")
@_compile_options
@_inputs_option
@_threads_option
@click.option("-o", "--output", type=_PATH, metavar="OUT.npz", help="Save the outputs by name.")
def run_command(model: Path, inputs: Path | None, output: Path | None, **options: Any) -> None:
    """Run a model, or a saved library, once."""
    _refuse_overwriting(model, output)
    compiled = open_saved(model, options["threads"]).load() if model.suffix == ".so" else api.compile(model, **options)
    results = dict(zip((port.name for port in compiled.outputs), map(as_array, compiled.run(_feeds(compiled, inputs)))))
    if output is not None:
        write_arrays(output, results)
    for name, array in results.items():
        click.echo(f"{name!r}: {array.dtype}{format_shape(array.shape)}")
        if output is None:
            click.echo(np.array2string(array, threshold=32, precision=5))


cli.add_command(generate_command)


@cli.command("bench")
@_compile_options
@_inputs_option
@_threads_option
@click.option("--against", default="", metavar="onnxruntime,openvino", help="Engines to time beside loopweave.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--profile", "by_kernel", is_flag=True, help="Time each kernel instead.")
def bench_command(
    model: Path, inputs: Path | None, threads: int | None, against: str, as_json: bool, by_kernel: bool, **options: Any
) -> None:
    """Measure a model's latency."""
    threads = thread_count(threads)
    feeds = _feeds(api.compile(model, threads=threads, **options), inputs)
    if by_kernel:
        if against:
            raise LoopweaveError("--profile times loopweave's kernels, and nothing beside them")
        cache = options.pop("cache")
        kernels = time_kernels(
            open_model(model), feeds, make_options(**options, threads=threads), threads, cache
        ).kernels
        click.echo(json.dumps([*map(asdict, kernels)], indent=2) if as_json else format_profile(kernels))
        return
    timings = compare(model, feeds, [peer.strip() for peer in against.split(",") if peer], threads, options)
    if as_json:
        figures = [asdict(timing) for timing in timings]
        click.echo(
            json.dumps({"model": str(model), "cpu": host().cpu, "threads": threads, "engines": figures}, indent=2)
        )
        return
    click.echo(f"{model} on {host().cpu}, {threads} thread(s)")
    for timing in timings:
        line = f"{timing.engine:<12}{timing.median_ms:10.3f} ms, median of {timing.runs}"
        if timing.error is not None:
            gain = timing.median_ms / timings[0].median_ms
            line += f"; loopweave's speed-up {gain:.2f}, relative error {timing.error:.1e}"
        click.echo(line)


@cli.command("check")
@_compile_options
@_inputs_option
@_threads_option
@click.option(
    "--tolerance", type=click.FloatRange(0), default=1e-4, show_default=True, help="The greatest relative L2 error."
)
def check_command(
    model: Path, inputs: Path | None, threads: int | None, tolerance: float, cache: bool, **options: Any
) -> int:
    """Compare a model's results with ONNX Runtime's, and name the first node that differs."""
    from loopweave._tools.check import Checker

    compiled = api.compile(model, threads=threads, cache=cache, **options)
    outputs = dict(zip((port.name for port in compiled.outputs), compiled.run(feeds := _feeds(compiled, inputs))))
    checker = Checker(open_model(model), feeds, make_options(**options, threads=threads), threads, tolerance)
    differences = checker.compare(outputs)
    for name, difference in differences.items():
        amount = str(difference) if difference.steps else f"relative error {difference.error:.1e}"
        click.echo(f"{name!r} {'differs' if checker.differs(difference) else 'agrees'}: {amount}")
    if not any(map(checker.differs, differences.values())):
        return 0
    if (suspect := checker.first_suspect()) is None:
        click.echo("no single node differs once its results are outputs")
        return 1
    click.echo(f"the first to differ is {suspect.node}: {suspect.tensor!r} has {suspect.difference}")
    if checker.differs(alone := suspect.difference_alone):
        amount = f"it has {alone}" if alone.steps else f"its error is {alone.error:.1e}"
        click.echo(f"alone, on ONNX Runtime's inputs, {amount}")
    else:
        click.echo(
            "alone, on ONNX Runtime's inputs, it agrees: it amplifies earlier rounding, or is wrong only when fused"
        )
    return 1


@cli.command("explain")
@_compile_options
@_inputs_option
@_threads_option
@click.option("-o", "--output", type=_PATH, metavar="OUT.html", help="Where to write it, in place of standard output.")
def explain_command(
    model: Path, inputs: Path | None, threads: int | None, output: Path | None, cache: bool, **options: Any
) -> None:
    """Write a page with each kernel's time, nodes, IR and fusion remarks."""
    from loopweave._tools.explain import explain

    _refuse_overwriting(model, output)
    feeds = _feeds(api.compile(model, threads=threads, cache=cache, **options), inputs)
    write_text(
        explain(open_model(model), feeds, make_options(**options, threads=threads), thread_count(threads), cache),
        output,
    )


def _add_mlir_tool(name: str, summary: str) -> None:
    @cli.command(name, help=summary, add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def command(arguments: Sequence[str]) -> int:
        from loopweave._tools.opt import run_tool

        return run_tool(name, arguments)


_add_mlir_tool("opt", "Run passes on MLIR text.")
_add_mlir_tool("translate", "Translate MLIR text to LLVM IR, NVVM IR or PTX.")


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        sys.exit(cli.main(arguments, "loopweave", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        sys.exit(130)
    except InternalError as error:
        traceback.print_exception(error.__cause__)
        click.echo(f"error: {error}", err=True)
    except LoopweaveError as error:
        click.echo(error if isinstance(error, LocatedError) else f"error: {error}", err=True)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        click.echo(f"error: {place}{error.strerror}", err=True)
    sys.exit(1)
