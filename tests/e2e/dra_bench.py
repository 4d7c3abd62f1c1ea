"""Measures the DRA front end on a real Kubernetes that has the gates for slices, with the default
settings. It fails only if it cannot measure: a missed target is a result."""

import argparse
import contextlib
import json
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from random import Random

from api_proxy import Api
from benchmarks import Manifest, mean_call_ms, median_starts_ms, print_row
from chart import render
from claims import (CHART_VALUES, DRA, FIRST_MINOR_WITH_SLICES, claim, claim_template,
                    class_objects, request, using)
from cluster import DEFAULT_STATUS_SECONDS, Cluster
from plugin import Daemon
from pods import pod
from service_account import ServiceAccount
from waiting import eventually

# A device of the profile `mixed`, which has two of each.
DEVICE_GIB = {"amd-gpu": 64, "hygon-dcu": 64, "ascend-npu": 64, "kunlun-xpu": 96, "intel-gpu": 16}
# For each vendor, twenty claims in eighths of a device. They add up to four devices.
EIGHTHS = [4] * 2 + [2] * 6 + [1] * 12
STAND_IN_NODES = 100
SCHEDULED_CLAIMS = 1000


def share(kind: str, eighths: int) -> Manifest:
    made: Manifest = request(kind, memory=f"{DEVICE_GIB[kind] * eighths // 8}Gi",
                             cores=str(100 * eighths // 8))
    return made


def mixed_shares() -> list[Manifest]:
    shares = [share(kind, eighths) for kind in DEVICE_GIB for eighths in EIGHTHS]
    Random(1).shuffle(shares)
    return shares


def is_bound(each: Manifest) -> bool:
    return "nodeName" in each["spec"]


class Bench:
    def __init__(self, cluster: Cluster, daemon: Daemon, account: ServiceAccount) -> None:
        self._cluster = cluster
        self._daemon = daemon
        self._account = account
        self._api = Api(cluster)
        self._api.await_proxy()

    def start(self) -> None:
        quarter = claim_template("quarter", share("amd-gpu", 2))
        self._cluster.create(quarter)
        medians = median_starts_ms(self._cluster, self._api, {
            "plain": lambda name: pod(name, {}),
            "claiming": lambda name: using(pod(name, {}), quarter)}, pairs=40)
        prepare_ms = mean_call_ms(self._cluster, "NodePrepareResources")
        print(f"NodePrepareResources: mean {prepare_ms:.0f} ms")
        print_row("Claiming pod's start over a plain pod's",
                  medians["claiming"] / medians["plain"], 1.1, "")

    def overload(self) -> None:
        """Also counts the daemon's writes in the idle minute that follows."""
        names = self._submit(mixed_shares())

        def judged() -> None:
            for each in self._api.pods().values():
                conditions = each["status"].get("conditions", [])
                assert each["status"]["phase"] != "Pending" or any(
                    condition.get("reason") == "Unschedulable" for condition in conditions)
        with contextlib.suppress(AssertionError):
            eventually(judged)
        before = len(self._account.calls())
        time.sleep(60)
        writes = [call for call in self._account.calls()[before:]
                  if call.verb not in ("get", "list", "watch")]
        pods = self._api.pods()
        states = Counter(each["status"]["phase"] if is_bound(each) else "unbound"
                         for each in pods.values())
        print(f"Of {len(names)} claims, {states['Running']} run and {states['unbound']} are on no "
              "node")
        print_row("Bound without room", states["Pending"], 0, "")
        print_row("Evicted", len(names - pods.keys()), 0, "")
        print_row("Failed", states["Failed"], 0, "")
        print_row("Writes to the API server in an idle minute", len(writes), 0, "")
        self._cluster.clear()
        self._daemon.await_owners()

    def failure(self) -> None:
        """From the log's line of the scan that saw the fault, until no slice has the device."""
        def is_published(device: Manifest) -> bool:
            return device["id"] in json.dumps(self._api.items("ResourceSlice"))

        def await_published(device: Manifest, wanted: bool) -> float:
            deadline = time.monotonic() + 60
            while is_published(device) != wanted:
                assert time.monotonic() < deadline, device["id"]
                time.sleep(0.02)
            return time.time()

        delays = []
        for device in {each["backend"]: each for each in self._daemon.devices().values()}.values():
            self._daemon.inject("fail", device)
            gone = await_published(device, False)
            seen = [line for line in map(json.loads, self._daemon.log.read_text().splitlines())
                    if line["message"].startswith(f"{device['id']} is un")][-1]
            delays.append(1000 * (gone - datetime.fromisoformat(seen["time"]).timestamp()))
            self._daemon.inject("heal", device)
            await_published(device, True)
        print(f"Scan to ResourceSlice: median {statistics.median(delays):.0f} ms")
        print_row(f"Scan to ResourceSlice, slowest of {len(delays)}", max(delays), 1000, "ms")

    def scheduling(self) -> None:
        """Stand-in nodes without kubelets get copies of this node's slices."""
        slices = self._api.items("ResourceSlice")
        self._cluster.kubectl("cordon", "node1")
        with self._cluster.without("kube-controller-manager"):  # It would taint those nodes.
            for number in range(STAND_IN_NODES):
                self._add_stand_in(f"stand-in-{number}", slices)
            self._cluster.kubectl("taint", "nodes", "--selector=stand-in",
                                  "node.kubernetes.io/not-ready-")
            with self._cluster.without("kube-scheduler"):
                self._submit(mixed_shares() * (SCHEDULED_CLAIMS // len(mixed_shares())))
            seconds = self._time_binding()
        log = (self._cluster.directory / "log/kube-scheduler.log").read_text()
        print(f"{SCHEDULED_CLAIMS} claims over {STAND_IN_NODES} nodes of {len(slices)} slices were "
              f"bound in {seconds:.0f} s: {SCHEDULED_CLAIMS / seconds:.1f} pods a second")
        print_row("Time-outs in the scheduler",
                  len(re.findall("timed out trying to allocate devices", log)), 0, "")

    def _submit(self, shares: list[Manifest]) -> set[str]:
        names = [f"claim-{number}" for number in range(len(shares))]
        for name, each in zip(names, shares):
            made = claim(name, each)
            self._api.create(made)
            self._api.create(using(pod(name, {}), made))
        return set(names)

    def _add_stand_in(self, name: str, slices: list[Manifest]) -> None:
        room = {"cpu": "64", "memory": "512Gi", "pods": "110"}
        self._api.create({"apiVersion": "v1", "kind": "Node",
                          "metadata": {"name": name, "labels": {"stand-in": ""}},
                          "status": {"capacity": room, "allocatable": room}})
        for number, each in enumerate(slices):
            spec = each["spec"] | {"nodeName": name, "pool": each["spec"]["pool"] | {"name": name}}
            self._api.create({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice",
                              "metadata": {"name": f"{number:02}-{name}"}, "spec": spec})

    def _time_binding(self) -> float:
        """From the first pod's binding to the last one's, by the API server's clock."""
        deadline = time.monotonic() + 900
        while self._api.items("Pod", "?fieldSelector=spec.nodeName%3D&limit=1"):
            assert time.monotonic() < deadline, "pods stay unbound"
            time.sleep(2)
        bound = [datetime.fromisoformat(condition["lastTransitionTime"]).timestamp()
                 for each in self._api.items("Pod") for condition in each["status"]["conditions"]
                 if condition["type"] == "PodScheduled"]
        return max(bound) - min(bound)


# `scheduling` leaves the cluster unfit for the others.
ROWS: dict[str, Callable[[Bench], None]] = {
    "start": Bench.start, "overload": Bench.overload, "failure": Bench.failure,
    "scheduling": Bench.scheduling}


def measure(directory: Path, rows: list[str]) -> None:
    with contextlib.ExitStack() as teardown:
        cluster = Cluster(directory / "node")
        teardown.callback(cluster.down)
        cluster.up(status_seconds=DEFAULT_STATUS_SECONDS)
        if cluster.minor_version < FIRST_MINOR_WITH_SLICES:
            sys.exit("claims have no amounts on this release; set KUBERNETES=1.37")
        cluster.create(*class_objects())
        account = ServiceAccount(cluster, "bench", render(CHART_VALUES)["ClusterRole"]["rules"])
        daemon = Daemon(cluster, directory, "mixed", [*account.api_flags, "--log-format=json"], DRA)
        teardown.callback(daemon.remove_hardware)
        daemon.start()
        teardown.callback(daemon.stop)
        bench = Bench(cluster, daemon, account)
        for name, row in ROWS.items():
            if name in rows:
                row(bench)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="all by default")
    rows = parser.parse_args().row or list(ROWS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Unlike /tmp, this is on a disk, as a node's state directory is.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as directory:
        measure(Path(directory), rows)


if __name__ == "__main__":
    main()
