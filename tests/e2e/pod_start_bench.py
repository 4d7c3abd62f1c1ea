"""Measures what a slice adds to a pod's start, on the real kubelet with the default settings.
It fails only if it cannot measure: a missed target is a result."""

import argparse
import contextlib
import signal
import tempfile
from pathlib import Path

from amd import GPU
from api_proxy import Api
from benchmarks import mean_call_ms, median_starts_ms, print_row
from cluster import DEFAULT_STATUS_SECONDS, Cluster
from plugin import Daemon
from pods import pod

PRE_START_TARGET_MS = 25
START_RATIO_TARGET = 1.05
QUARTER = GPU.amounts(memory_gib=16, core_percent=25)


def measure(directory: Path, pairs: int) -> None:
    with contextlib.ExitStack() as teardown:
        cluster = Cluster(directory / "node")
        daemon = Daemon(cluster, directory, "mi210", cluster.api_flags)
        teardown.callback(daemon.remove_hardware)
        teardown.callback(cluster.down)
        cluster.up()
        teardown.enter_context(
            cluster.kubelet_setting("nodeStatusUpdateFrequency", f"{DEFAULT_STATUS_SECONDS}s"))
        daemon.start()
        teardown.callback(daemon.stop)
        api = Api(cluster)
        api.await_proxy()
        medians = median_starts_ms(cluster, api, {"plain": lambda name: pod(name, {}),
                                                  "sliced": lambda name: pod(name, QUARTER)}, pairs)
        pre_start_ms = mean_call_ms(cluster, "PreStartContainer")
    print_row("PreStartContainer, mean", pre_start_ms, PRE_START_TARGET_MS, "ms")
    print_row("Sliced pod's start over a plain pod's", medians["sliced"] / medians["plain"],
              START_RATIO_TARGET, "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=40, help="pods of each kind")
    pairs = parser.parse_args().pairs
    if pairs < 2:
        parser.error("--pairs must be at least 2")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Unlike /tmp, this is on a disk, as a node's state directory is.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as directory:
        measure(Path(directory), pairs)


if __name__ == "__main__":
    main()
