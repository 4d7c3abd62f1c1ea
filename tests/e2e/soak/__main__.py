"""Runs Jobs of every vendor on an overloaded real node, and counts the pods that fail."""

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

from claims import DRA, FIRST_MINOR_WITH_SLICES, class_objects
from cluster import DEFAULT_STATUS_SECONDS, Cluster
from plugin import Daemon
from soak import Violation, footprint, plans, require
from soak.audit import Audit
from soak.chart_daemon import ChartDaemon
from soak.faults import Faults
from soak.hardware import VENDORS, Hardware
from soak.scenarios import FULL_LENGTH, SCENARIOS
from soak.workload import Workload
from waiting import POLL_SECONDS, TIMEOUT_SECONDS, eventually


class Soak:
    def __init__(self, cluster, daemon, scenario, lifetimes, seed):
        hardware = Hardware(daemon.host_root)
        self._cluster = cluster
        self._daemon = daemon
        self._scenario = scenario
        self._lifetimes = lifetimes
        self._audit = Audit(cluster, daemon, hardware)
        self._faults = Faults(cluster, daemon, hardware, scenario, lifetimes, seed)
        self._workload = Workload(cluster, self._audit, self._faults.outages, seed,
                                  dra_vendors(cluster, scenario))
        self._footprints = {}  # By the count of lifetimes.

    def run(self):
        idle = {each["name"]: each["allocatable"] for each in self._daemon.status()["resources"]}
        self._rest()
        # For the footprint, one process serves the second half, whose first fifth warms it up.
        for fifths in (3, 5) if self._scenario.checks_footprint else (5,):
            self._churn(self._lifetimes * fifths // 5)
            self._rest()
            self._footprints[len(self._workload.lifetimes)] = footprint.measure(self._cluster)
        self._workload.dismiss_witnesses()
        self._rest()
        self._daemon.await_owners()
        self._cluster.await_allocatable(idle)
        unexcused = self._workload.failures.keys() - self._scenario.excused
        require(not unexcused, f"pods failed: {sorted(cause.value for cause in unexcused)}")
        if self._scenario.checks_footprint:
            footprint.require_flat(*self._footprints.values())

    def report(self):
        lived, failures = self._workload.lifetimes, self._workload.failures
        asks = [plan.asks["main"] for plan in lived]
        print(f"{len(lived)} lifetimes, at most {self._audit.most_at_once} containers at once")
        _print_counts("whole", Counter(ask.vendor.name for ask in asks if ask.cards))
        _print_counts("slices", Counter(ask.vendor.name for ask in asks if ask.quarters))
        _print_counts("containers", Counter(plan.shape for plan in lived))
        _print_counts("endings", Counter(plan.ending for plan in lived))
        _print_counts("waits", self._workload.waits)
        _print_counts("other pods", self._workload.others)
        _print_counts("faults", Counter(outage.kind for outage in self._faults.outages))
        for lifetimes, processes in self._footprints.items():
            for name, each in sorted(processes.items()):
                print(f"after {lifetimes}: {name:13} pid {each.pid:6} {each.anonymous_kib:6} KiB "
                      f"{each.threads:3} threads {each.descriptors:3} descriptors")
        print(f"{failures.total()} pods failed through no fault of their own")
        for cause, count in failures.most_common():
            print(f"{count:4} {cause.value}",
                  "(excused)" if cause in self._scenario.excused else "(NOT EXCUSED)")

    def _churn(self, goal):
        """Jobs keep coming until the goal is reached and the faults have ended. Each of them
        must then get its turn, so there will be more lifetimes than `goal`."""
        done, deadline = 0, time.monotonic() + TIMEOUT_SECONDS
        while ((more := done < goal or self._faults.is_busy(goal))
               or not self._workload.is_drained()):
            if time.monotonic() > deadline:
                raise Violation(f"no pod gets through: {self._workload.describe()}")
            if more:
                self._workload.refill()
            self._workload.step()
            self._faults.step(min(done, goal))
            time.sleep(POLL_SECONDS)
            if done < len(self._workload.lifetimes):
                done, deadline = len(self._workload.lifetimes), time.monotonic() + TIMEOUT_SECONDS

    def _rest(self):
        """Waits until only the witnesses hold anything and all is well."""
        def settled():
            self._workload.step()
            self._workload.assert_at_rest()
            self._audit.assert_nothing_leaked()
            status = self._daemon.status()
            assert status["ready"] and not status["problems"], status["problems"]
            assert {device["health"] for device in status["devices"]} == {"healthy"}
        eventually(settled)


def _print_counts(title, counts):
    print(f"{title + ':':12}", "; ".join(f"{counts[name]} {name}" for name in sorted(counts)))


def dra_vendors(cluster, scenario):
    return [vendor for vendor in VENDORS.values() if vendor.name in scenario.dra_vendors
            and (cluster.minor_version >= FIRST_MINOR_WITH_SLICES or not vendor.sliced)]


def give_to_dra(cluster, daemon, vendors):
    print("Claims are used for", ", ".join(vendor.name for vendor in vendors))
    cluster.create(*class_objects(), *plans.claim_templates(vendors))
    cards = Hardware(daemon.host_root).cards
    daemon.configure({"devices": {address: DRA for address, vendor in cards.items()
                                  if vendor in vendors}})


def soak(directory, scenario, lifetimes, seed):
    with contextlib.ExitStack() as teardown:
        cluster = Cluster(directory / "node")
        teardown.callback(cluster.down)
        cluster.up(status_seconds=DEFAULT_STATUS_SECONDS)
        if scenario.from_chart:
            daemon = ChartDaemon(cluster, directory, "mixed")
        else:
            daemon = Daemon(cluster, directory, "mixed", cluster.api_flags)
            teardown.callback(daemon.remove_hardware)
        if vendors := dra_vendors(cluster, scenario):
            give_to_dra(cluster, daemon, vendors)
        daemon.start()
        run = Soak(cluster, daemon, scenario, lifetimes, seed)
        teardown.callback(run.report)
        run.run()
        require(scenario.from_chart or daemon.stop() == 0, "the daemon did not exit cleanly")


def passes(name, lifetimes, seed):
    directory, began = Path(tempfile.mkdtemp(prefix=f"soak-{name}-")), time.monotonic()
    print(f"\n{name}, seed {seed}; the logs are in {directory}, and stay there after a failure")
    try:
        soak(directory, SCENARIOS[name], lifetimes, seed)
    except (AssertionError, Violation) as failure:
        print(f"{name} FAILED after {time.monotonic() - began:.0f} s: {failure!r}")
        return False
    shutil.rmtree(directory)
    print(f"{name} passed in {time.monotonic() - began:.0f} s")
    return True


def main():
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append", help="all by default")
    parser.add_argument("--lifetimes", type=int, default=FULL_LENGTH, help="in each scenario")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="fixes the pods and the order of faults, but not their timing")
    options = parser.parse_args()
    if options.lifetimes < 10:
        parser.error("--lifetimes must be at least 10")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    failed = [name for name in options.scenario or SCENARIOS
              if not passes(name, options.lifetimes, options.seed)]
    if failed:
        sys.exit(f"FAILED with seed {options.seed}: {', '.join(failed)}")


main()
