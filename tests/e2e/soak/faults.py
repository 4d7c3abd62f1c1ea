"""Faults at random, paced by the count of lifetimes so that pods keep getting through.

A fault is a generator, which yields for as long as it lasts.
"""

import math
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from soak import require
from soak.blame import Outage
from soak.scenarios import FULL_LENGTH

# The longest that each is kept up, in seconds. The daemon gives up on a scan after five.
LONGEST_SECONDS = {"kubelet kill": 3, "containerd kill": 3, "daemon kill": 3, "API outage": 8,
                   "card failure": 12, "card hang": 12, "upgrade": 0}


class Faults:
    def __init__(self, cluster, daemon, hardware, scenario, lifetimes, seed):
        self._cluster = cluster
        self._daemon = daemon
        self._cards = hardware.cards
        self._random = Random(seed)
        # From then on no fault ends the daemon, or a worker that partitions.
        self._spare_from = lifetimes // 2 if scenario.checks_footprint else math.inf
        kinds = [kind for kind, count in scenario.faults.items()
                 for _ in range(math.ceil(count * lifetimes / FULL_LENGTH))]
        self._random.shuffle(kinds)
        # (Lifetimes, kind), in order. The last tenth is left for late faults to catch up.
        self._schedule = [(0.9 * lifetimes * (number + self._random.random()) / len(kinds), kind)
                          for number, kind in enumerate(kinds)]
        self._active = {}  # By kind: its Outage and its generator.
        self.outages = []

    def is_busy(self, lifetimes):
        """A fault lasts, or is due."""
        return bool(self._active or self._is_due(lifetimes))

    def step(self, lifetimes):
        if self._is_due(lifetimes):
            self._begin_next(lifetimes)
        for kind, (outage, fault) in list(self._active.items()):
            if next(fault, "ended") == "ended":
                outage.ended = time.time()
                del self._active[kind]

    def _is_due(self, lifetimes):
        return self._schedule and self._schedule[0][0] <= lifetimes

    def _begin_next(self, lifetimes):
        _, kind = self._schedule[0]
        # Helm needs the API server and the kubelet, so an upgrade comes alone.
        if kind in self._active or self._active and "upgrade" in (kind, *self._active):
            return
        del self._schedule[0]
        sparing = lifetimes >= self._spare_from
        if kind == "daemon kill" and sparing:
            return
        print(time.strftime("%T"), f"{lifetimes} lifetimes: {kind}")
        self.outages.append(Outage(kind))
        self._active[kind] = self.outages[-1], self._fault(kind, sparing)

    def _fault(self, kind, sparing):
        pause = _pause(self._random.uniform(0, LONGEST_SECONDS[kind]))
        match kind:
            case "kubelet kill" | "containerd kill":
                with self._cluster.without(kind.split()[0], kill=True):
                    yield from pause
                yield from _until(self._assert_registered)
            case "API outage":
                with self._cluster.without("kube-apiserver", kill=True):
                    yield from pause
                yield from _until(lambda: self._cluster.kubectl("get", "--raw=/readyz"))
            case "daemon kill":
                status = self._daemon.stop(signal.SIGKILL)
                require(status == 128 + signal.SIGKILL, f"the daemon had ended with {status}")
                yield from pause
                self._daemon.launch()
                yield from _until(self._assert_registered)
            case "upgrade":
                upgrade = ThreadPoolExecutor().submit(self._daemon.upgrade)
                while not upgrade.done():
                    yield
                upgrade.result()
            case "card failure":
                yield from self._sicken_card("fail", pause)
            case "card hang":  # The daemon replaces a worker that hangs.
                yield from self._sicken_card("hang", pause, ("ascend", "kunlun") if sparing else ())

    def _assert_registered(self):
        try:
            assert self._daemon.status()["ready"]
        except RuntimeError:
            assert "daemon kill" not in self._active
            raise

    def _sicken_card(self, fault, pause, spared=()):
        address = self._random.choice(
            [address for address, vendor in self._cards.items() if vendor.name not in spared])
        print(f"  on {self._cards[address].name} {address}")
        self._daemon.inject(fault, {"pciAddress": address})
        yield from pause
        self._daemon.inject("heal", {"pciAddress": address})


def _pause(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


def _until(condition):
    while True:
        try:
            return condition()
        except AssertionError:
            yield
