"""One model at one precision and batch size, beside each peer. A time runs from the call until the GPU has finished.

Errors are relative L2 distances from the target "cpu" in float32.
"""

import statistics
import time

import numpy as np
import seeded_models
from jobs import REHEARSES, alone_on_the_gpu
from peers import PEERS

import loopweave
from loopweave._tools.arrays import relative_error

TOLERANCES = {"fp16": 1e-2, "tf32": 1e-2, "fp32": 1e-4}
ROUNDS, SECONDS_IN_A_ROUND = (1, 0) if REHEARSES else (3, 0.08)


def jobs_for(gpu):
    forms = [("fp16", 1), ("fp16", 32), ("fp32", 1), *([] if gpu == "sm_75" else [("tf32", 1)])]
    jobs = [{"name": n, "precision": p, "batch": b, "gpu": gpu} for p, b in forms for n in seeded_models.MODELS]
    return [job | {"batch": min(job["batch"], 2)} for job in jobs[:6] + jobs[6::6]] if REHEARSES else jobs


def engines_in(result):
    return {name: result[name] for name in ("loopweave", *PEERS) if name in result}


def milliseconds(call):
    times, end = [], time.perf_counter() + SECONDS_IN_A_ROUND
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def ours(net, precision, gpu):
    model = loopweave.compile(net.model(), "cuda", precision=precision, gpu=gpu, cache=False)
    feeds = {name: loopweave.DeviceArray.from_numpy(value) for name, value in net.feeds.items()}
    (port,) = model.outputs
    out = {port.name: (result := loopweave.DeviceArray.empty(port.shape, port.dtype))}
    return lambda: model.run(feeds, out)[0].wait(), result.numpy


def measure(name, precision, batch, gpu):
    wide = seeded_models.build(name, np.float32, batch, REHEARSES)
    (expected,) = loopweave.compile(wide.model(), cache=False, threads=2).run(wide.feeds)
    net = seeded_models.build(name, np.float16, batch, REHEARSES) if precision == "fp16" else wide
    # A model in float16 needs no rounding.
    asked = "tf32" if precision == "tf32" else "fp32"
    engines = {"loopweave": ours(net, asked, gpu)}
    with alone_on_the_gpu():
        for peer, make in PEERS.items():
            try:
                engines[peer] = make(net, precision)
                engines[peer][0]()
            except Exception as error:
                engines.pop(peer, None)
                yield {peer: {"problem": f"{type(error).__name__}: {error}"[:300]}}
        # The third call is a replay.
        for call, _ in [*engines.values()] * 3:
            call()
        rounds = [{engine: milliseconds(call) for engine, (call, _) in engines.items()} for _ in range(ROUNDS)]
        results = {engine: result() for engine, (_, result) in engines.items()}
    errors = {engine: float(relative_error(result.astype(np.float32), expected)) for engine, result in results.items()}
    for engine, error in errors.items():
        yield {engine: {"milliseconds": statistics.median(t for own in rounds for t in own[engine]), "error": error}}
    if not errors["loopweave"] <= TOLERANCES[precision]:
        raise SystemExit(f"its error is {errors['loopweave']:.1e}")
    if batch == 1:
        kernels = timed_kernels(net.model(), net.feeds, asked, gpu)
        yield {"kernels": [(kernel.name, round(1000 * kernel.milliseconds, 2)) for kernel in kernels]}


def timed_kernels(model, feeds, precision, gpu):
    from loopweave._driver.opening import open_model
    from loopweave._driver.options import make_options
    from loopweave._tools.profile import time_kernels

    options = make_options("cuda", "host", None, precision, gpu=gpu)
    return time_kernels(open_model(model), feeds, options, 1, False, 0.02, alone_on_the_gpu()).kernels
