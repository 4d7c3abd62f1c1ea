"""Runs pods of every vendor on the real node while its parts are killed and its cards fail."""

import argparse
import contextlib
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from cluster import Cluster
from plugin import Daemon
from soak import Violation, footprint, require
from soak.audit import Audit
from soak.faults import Faults
from soak.hardware import Hardware
from soak.workload import Workload
from waiting import POLL_SECONDS, TIMEOUT_SECONDS, eventually


class Soak:
    def __init__(self, cluster, daemon, hardware, lifetimes, seed):
        self._cluster = cluster
        self._daemon = daemon
        self._lifetimes = lifetimes
        self._audit = Audit(cluster, daemon, hardware)
        self._faults = Faults(cluster, daemon, hardware, seed, spare_from=lifetimes // 2)
        self._workload = Workload(cluster, self._audit, self._faults, seed)
        self._footprints = {}  # By the count of lifetimes.

    def run(self):
        """One daemon process serves the second half, of which the first fifth warms it up."""
        idle = _allocatable(self._daemon.status())
        self._rest()
        for fifths in (3, 4, 5):
            self._churn(self._lifetimes * fifths // 5)
            self._rest()
            self._footprints[len(self._workload.lifetimes)] = footprint.measure(self._cluster)
        self._workload.dismiss_witnesses()
        self._rest()
        self._daemon.await_owners()
        self._cluster.await_allocatable(idle)
        early, *_, late = self._footprints.values()
        footprint.require_flat(early, late)

    def report(self):
        plans = self._workload.lifetimes
        asks = [plan.asks["main"] for plan in plans]
        print(f"\n{len(plans)} lifetimes, at most {self._audit.most_at_once} containers at once")
        _print_counts("whole", Counter(ask.vendor.name for ask in asks if ask.cards))
        _print_counts("slices", Counter(ask.vendor.name for ask in asks if ask.quarters))
        _print_counts("containers", Counter(plan.shape for plan in plans))
        _print_counts("endings", Counter(plan.ending for plan in plans))
        _print_counts("other pods", self._workload.others)
        _print_counts("faults", self._faults.counts)
        for lifetimes, processes in self._footprints.items():
            for name, each in sorted(processes.items()):
                print(f"after {lifetimes}: {name:13} pid {each.pid:6} {each.anonymous_kib:6} KiB "
                      f"{each.threads:3} threads {each.descriptors:3} descriptors")

    def _churn(self, goal):
        done, deadline = None, None
        while len(self._workload.lifetimes) < goal:
            if done != len(self._workload.lifetimes):
                done, deadline = len(self._workload.lifetimes), time.monotonic() + TIMEOUT_SECONDS
            if time.monotonic() > deadline:
                raise Violation(f"no pod gets through: {self._workload.describe()}")
            self._workload.refill(goal)
            self._workload.step()
            self._faults.step(done)
            time.sleep(POLL_SECONDS)

    def _rest(self):
        """Ends the faults, and waits until only the witnesses hold anything and all is well."""
        def settled():
            self._workload.step()
            self._workload.assert_at_rest()
            self._audit.assert_nothing_leaked()
            status = self._daemon.status()
            assert status["ready"] and not status["problems"], status["problems"]
            assert {device["health"] for device in status["devices"]} == {"healthy"}
        self._faults.end_all()
        eventually(settled)


def _allocatable(status):
    return {each["name"]: each["allocatable"] for each in status["resources"]}


def _print_counts(title, counts):
    print(f"{title + ':':12}", "; ".join(f"{counts[name]} {name}" for name in sorted(counts)))


def soak(directory, lifetimes, seed):
    with contextlib.ExitStack() as teardown:
        cluster = Cluster(directory / "node")
        daemon = Daemon(cluster, directory, "mixed", cluster.api_flags, {"probeInterval": "1s"})
        teardown.callback(daemon.remove_hardware)
        teardown.callback(cluster.down)
        cluster.up()
        daemon.start()
        run = Soak(cluster, daemon, Hardware(daemon.host_root), lifetimes, seed)
        teardown.callback(run.report)
        run.run()
        require(daemon.stop() == 0, "the daemon did not exit cleanly")


def main():
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--lifetimes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="fixes the pods and the order of faults, but not their timing")
    options = parser.parse_args()
    if options.lifetimes < 10:
        parser.error("--lifetimes must be at least 10")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    directory, began = Path(tempfile.mkdtemp(prefix="soak-")), time.monotonic()
    print(f"seed {options.seed}; the logs are in {directory}, and stay there after a failure")
    try:
        soak(directory, options.lifetimes, options.seed)
    except (AssertionError, Violation) as failure:
        sys.exit(f"FAILED with seed {options.seed}: {failure!r}")
    shutil.rmtree(directory)
    print(f"passed with seed {options.seed} in {time.monotonic() - began:.0f} s")


main()
