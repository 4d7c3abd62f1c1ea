"""What the benchmarks on the real node share."""

import re
import statistics
import time
from collections.abc import Callable
from typing import Any

from api_proxy import Api
from cluster import Cluster
from commands import run
from pods import pod
from waiting import eventually

Manifest = dict[str, Any]


def time_start_ms(cluster: Cluster, api: Api, manifest: Manifest) -> float:
    """From the pod's creation to its container's first write. Returns once the pod is gone."""
    name = manifest["metadata"]["name"]

    def gone() -> None:
        assert name not in api.pods()

    created = time.time()
    api.create(manifest)
    started: float = cluster.await_start(name)
    api.delete(name, force=False)
    eventually(gone)
    return 1000 * (started - created)


def median_starts_ms(cluster: Cluster, api: Api, kinds: dict[str, Callable[[str], Manifest]],
                     pairs: int) -> dict[str, float]:
    """Starts pods of two kinds in turns. A kind makes a pod from its name."""
    # A node's first pod also pays for the bridge and for cold caches.
    time_start_ms(cluster, api, pod("first", {}))

    start_ms: dict[str, list[float]] = {kind: [] for kind in kinds}
    for pair in range(pairs):
        # Each kind follows each kind equally often, since a pod's clean-up can slow the next.
        for kind in sorted(kinds, reverse=pair % 2 == 1):
            start_ms[kind].append(time_start_ms(cluster, api, kinds[kind](f"{kind}-{pair}")))
    medians = {}
    for kind, times in start_ms.items():
        low, medians[kind], high = statistics.quantiles(times)
        print(f"Start of a {kind} pod: median {medians[kind]:.0f} ms, "
              f"quartiles {low:.0f} and {high:.0f} ms, {len(times)} pods")
    return medians


def mean_call_ms(cluster: Cluster, method: str) -> float:
    """How long the daemon has taken to answer that call of the kubelet's, by its own metrics."""
    metrics = run(*cluster.on_node("curl", "--silent", "--show-error", "--noproxy", "*",
                                   "http://127.0.0.1:9410/metrics"))

    def read(suffix: str) -> float:
        series = f'accelslice_call_duration_seconds_{suffix}{{method="{method}"}}'
        found = re.search(rf"^{re.escape(series)} (\S+)$", metrics, re.MULTILINE)
        assert found, f"the daemon's metrics lack {series}"
        return float(found[1])
    return 1000 * read("sum") / read("count")


def print_row(title: str, figure: float, target: float, unit: str) -> None:
    verdict = "met" if figure <= target else "missed"
    print(f"{title:45} {figure:7.2f} {unit:2}  target {target:5g} {unit:2}  {verdict}")
