"""The kit's phases, each with its share of the time: the tests, the races, and the sweep of tiles."""

import json
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import checks
import race
import sweep
from jobs import SETTINGS, run_job

from loopweave._runtime.device.driver import driver
from loopweave._runtime.gpus import this_gpu
from loopweave._support.version import __version__

CORES = len(os.sched_getaffinity(0))
# Of the whole time, the share by which each phase ends.
TESTS_END, RACES_END = 0.35, 0.72


def measure():
    """The job that describes the GPU."""
    cycles, bandwidth = driver().nominal_rates()
    yield {"gpu": this_gpu(), "multiprocessors": driver().multiprocessors, "gigacycles": cycles, "gigabytes": bandwidth}


def write(report):
    path = Path(SETTINGS["report"])
    (partial := path.with_name(path.name + ".partial")).write_text(json.dumps(report, indent=1))
    partial.replace(path)


def run_phase(report, name, module, deadline, workers):
    with ThreadPoolExecutor(max(workers, 1)) as pool:
        jobs = module.jobs_for(report["device"]["gpu"])
        for done in as_completed(pool.submit(run_job, module.__name__, arguments, deadline) for arguments in jobs):
            report[name].append(done.result())
            write(report)


def summarise(report):
    """Says whether all that ran was right."""
    outcomes = [test["outcome"] for test in report["tests"].values()]
    print("Tests:", ", ".join(f"{outcomes.count(name)} {name}" for name in sorted(set(outcomes))))
    gains = []
    for own in report["races"]:
        times = {
            name: result["milliseconds"] for name, result in race.engines_in(own).items() if "milliseconds" in result
        }
        listed = ", ".join(f"{name} {value:.3g} ms" for name, value in times.items())
        print(f"{own['name']}, {own['precision']}, batch {own['batch']}: {listed} {own['problem'] or ''}")
        if (own["precision"], own["batch"]) == ("fp16", 1) and {"loopweave", "graphs"} <= times.keys():
            gains.append(times["graphs"] / times["loopweave"])
    if gains:
        print(f"Over PyTorch with CUDA graphs, in fp16 at batch 1: {statistics.geometric_mean(gains):.2f}")
    swept = [own for own in report["tiles"] if "microseconds" in own]
    print(f"Tiles: {len(swept)} of {len(report['tiles'])} were timed. The report is {SETTINGS['report']}.")
    has_failed = any("status" in (own["problem"] or "") for own in (*report["races"], *report["tiles"]))
    return "passed" in outcomes and "failed" not in outcomes and not has_failed


def main():
    start, end = time.time(), SETTINGS["deadline"]
    device = run_job("phases", {}, start + 60)
    report = {"loopweave": __version__, "is_rehearsal": SETTINGS["rehearses"], "device": device}
    report |= {"oracle": SETTINGS["oracle"], "tests": {}, "races": [], "cases": sweep.problems(), "tiles": []}
    write(report)
    if device["problem"]:
        sys.exit(f"no GPU can be used: {device['problem']}")
    report["tests"] = checks.run_tests(start + TESTS_END * (end - start), CORES)
    write(report)
    # Eager PyTorch is bound by the CPU, so it is left some idle cores.
    run_phase(report, "races", race, start + RACES_END * (end - start), CORES if SETTINGS["rehearses"] else CORES // 2)
    run_phase(report, "tiles", sweep, end, CORES)
    sys.exit(not summarise(report))


if __name__ == "__main__":
    main()
