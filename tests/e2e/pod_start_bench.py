"""Measures what a slice adds to a pod's start, on the real kubelet with the default settings.
It fails only if it cannot measure: a missed target is a result."""

import argparse
import contextlib
import re
import signal
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from amd import GPU
from api_proxy import Api, Unavailable
from cluster import DEFAULT_STATUS_SECONDS, Cluster
from commands import run
from plugin import Daemon
from pods import pod
from waiting import eventually

PRE_START_TARGET_MS = 25
START_RATIO_TARGET = 1.05
LIMITS: dict[str, dict[str, int]] = {
    "plain": {}, "sliced": GPU.amounts(memory_gib=16, core_percent=25)}


@dataclass
class Measurements:
    start_ms: dict[str, list[float]]  # By the keys of LIMITS.
    pre_start_calls: int
    pre_start_total_ms: float


def time_start_ms(cluster: Cluster, api: Api, name: str, limits: dict[str, int]) -> float:
    """From the pod's creation to its container's first write. Returns once the pod is gone."""
    def gone() -> None:
        assert name not in api.pods()

    created = time.time()
    api.create(pod(name, limits))
    started: float = cluster.await_start(name)
    api.delete(name, force=False)
    eventually(gone)
    return 1000 * (started - created)


def read_pre_start(metrics: str, suffix: str) -> float:
    series = f'accelslice_call_duration_seconds_{suffix}{{method="PreStartContainer"}}'
    found = re.search(rf"^{re.escape(series)} (\S+)$", metrics, re.MULTILINE)
    assert found, f"the daemon's metrics lack {series}"
    return float(found[1])


def time_starts_ms(cluster: Cluster, pairs: int) -> dict[str, list[float]]:
    api = Api(cluster)

    def proxy_answers() -> None:
        try:
            api.pods()
        except Unavailable as error:
            raise AssertionError(error) from error
    eventually(proxy_answers)
    # A node's first pod also pays for the bridge and for cold caches.
    time_start_ms(cluster, api, "first", {})

    start_ms: dict[str, list[float]] = {kind: [] for kind in LIMITS}
    for pair in range(pairs):
        # Each kind follows each kind equally often, since a pod's clean-up can slow the next.
        for kind in sorted(LIMITS, reverse=pair % 2 == 1):
            start_ms[kind].append(time_start_ms(cluster, api, f"{kind}-{pair}", LIMITS[kind]))
    return start_ms


def measure(directory: Path, pairs: int) -> Measurements:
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
        start_ms = time_starts_ms(cluster, pairs)
        metrics = run(*cluster.on_node("curl", "--silent", "--show-error", "--noproxy", "*",
                                       "http://127.0.0.1:9410/metrics"))
        return Measurements(start_ms, int(read_pre_start(metrics, "count")),
                            1000 * read_pre_start(metrics, "sum"))


def print_row(title: str, figure: float, target: float, unit: str) -> None:
    verdict = "met" if figure <= target else "missed"
    print(f"{title:45} {figure:7.2f} {unit:2}  target {target:5g} {unit:2}  {verdict}")


def report(measured: Measurements) -> None:
    medians = {}
    for kind, times in measured.start_ms.items():
        low, medians[kind], high = statistics.quantiles(times)
        print(f"Start of a {kind} pod: median {medians[kind]:.0f} ms, "
              f"quartiles {low:.0f} and {high:.0f} ms, {len(times)} pods")
    print_row(f"PreStartContainer, mean of {measured.pre_start_calls} calls",
              measured.pre_start_total_ms / measured.pre_start_calls, PRE_START_TARGET_MS, "ms")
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
        report(measure(Path(directory), pairs))


if __name__ == "__main__":
    main()
