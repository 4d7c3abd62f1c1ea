"""The memory, threads and descriptors of the daemon and its workers, read from /proc."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from soak import require

SAMPLES = 12
# Room for the allocator's own swings, and for threads and connections that gRPC keeps or drops.
SLACK = {"anonymous_kib": 512, "threads": 2, "descriptors": 2}


@dataclass
class Footprint:
    pid: int
    anonymous_kib: int  # Mapped files are left out: they come and go with the page cache.
    threads: int
    descriptors: int


def measure(cluster):
    """By process, the least of each figure over some seconds, so that a scan does not count."""
    samples = []
    for _ in range(SAMPLES):
        samples.append(_sample(cluster))
        time.sleep(0.25)
    pids = [{name: each.pid for name, each in sample.items()} for sample in samples]
    require(all(each == pids[0] for each in pids), f"processes come and go at rest: {pids}")
    return {name: Footprint(pid, *(min(getattr(sample[name], figure) for sample in samples)
                                   for figure in SLACK))
            for name, pid in pids[0].items()}


def require_flat(early, late):
    require(early.keys() == late.keys(), f"the processes were {[*early]}, and are {[*late]}")
    require(early["daemon"].pid == late["daemon"].pid, "the daemon has restarted")
    for name in early:
        for figure, slack in SLACK.items():
            before, after = getattr(early[name], figure), getattr(late[name], figure)
            require(after <= before + slack, f"{name}: {figure} grew from {before} to {after}")


def _sample(cluster):
    footprints = {}
    for process in cluster.path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            program, *arguments = (process / "cmdline").read_text().split("\0")
            if Path(program).name != "accelslice":
                continue
            name = "daemon" if arguments[0] == "serve" else f"{arguments[1]} worker"
            require(name not in footprints, f"there is more than one {name}")
            status = dict(line.split(":", 1)
                          for line in (process / "status").read_text().splitlines())
            footprints[name] = Footprint(int(process.name), int(status["RssAnon"].split()[0]),
                                         int(status["Threads"]), len([*process.glob("fd/*")]))
    return footprints
