"""Faults at random, paced by the count of lifetimes so that pods keep getting through."""

import contextlib
import math
import signal
import time
from collections import Counter
from random import Random

from soak import require

MOST_LIFETIMES_BETWEEN = 16
# The longest that each lasts, in seconds. The daemon gives up on a scan after five.
KINDS = {"kubelet kill": 3, "containerd kill": 3, "daemon kill": 3, "API outage": 8,
         "card failure": 12, "card hang": 12}
# How long the kubelet or the daemon may take to start, and the API to show what came of that.
STARTING_SECONDS = 5
SHOWING_SECONDS = 60


class Faults:
    def __init__(self, cluster, daemon, hardware, seed, spare_from):
        """From `spare_from` lifetimes on, no fault ends the daemon or a worker that partitions."""
        self._cluster = cluster
        self._daemon = daemon
        self._cards = hardware.cards
        self._random = Random(seed)
        self._spare_from = spare_from
        self._deck = []  # Each kind comes once before any comes again.
        self._due = 0
        self._active = {}  # By kind: when it ends, and the ExitStack that ends it.
        self._ended = dict.fromkeys(KINDS, -math.inf)
        self._restarted_together = -math.inf
        self.counts = Counter()

    def kubelet_may_have_missed_daemon(self):
        """Lately, the kubelet has started while the daemon was down or starting too."""
        return time.monotonic() < self._restarted_together + SHOWING_SECONDS

    def step(self, lifetimes):
        for kind, (end, _) in list(self._active.items()):
            if time.monotonic() > end:
                self._end(kind)
                return
        if lifetimes < self._due:
            return
        self._deck = self._deck or self._random.sample(list(KINDS), len(KINDS))
        if self._deck[-1] in self._active:
            return
        kind, sparing = self._deck.pop(), lifetimes >= self._spare_from
        if kind == "daemon kill" and sparing:
            return
        seconds = self._random.uniform(0, KINDS[kind])
        undo = contextlib.ExitStack()
        card = undo.enter_context(self._fault(kind, sparing))
        print(time.strftime("%T"), f"{lifetimes} lifetimes: {kind}, {seconds:.0f} s", card or "")
        self._active[kind] = time.monotonic() + seconds, undo
        self._due += self._random.randint(0, MOST_LIFETIMES_BETWEEN)
        self.counts[kind] += 1
        self._note_overlap()

    def end_all(self):
        for kind in reversed([*self._active]):
            self._end(kind)

    def _end(self, kind):
        self._note_overlap()
        _, undo = self._active.pop(kind)
        undo.close()
        self._ended[kind] = time.monotonic()

    def _note_overlap(self):
        now = time.monotonic()
        if all(kind in self._active or now < self._ended[kind] + STARTING_SECONDS
               for kind in ("kubelet kill", "daemon kill")):
            self._restarted_together = now

    def _fault(self, kind, sparing):
        match kind:
            case "kubelet kill" | "containerd kill":
                return self._cluster.without(kind.split()[0], kill=True)
            case "API outage":
                return self._cluster.without("kube-apiserver", kill=True)
            case "daemon kill":
                return self._without_daemon()
            case "card failure":
                return self._sick_card("fail")
            case "card hang":  # The daemon replaces a worker that hangs.
                return self._sick_card("hang", ("ascend", "kunlun") if sparing else ())

    @contextlib.contextmanager
    def _without_daemon(self):
        status = self._daemon.stop(signal.SIGKILL)
        require(status == 128 + signal.SIGKILL, f"the daemon had ended with status {status}")
        yield
        self._daemon.launch()

    @contextlib.contextmanager
    def _sick_card(self, fault, spared=()):
        address = self._random.choice(
            [address for address, vendor in self._cards.items() if vendor.name not in spared])
        self._daemon.inject(fault, {"pciAddress": address})
        yield f"on {self._cards[address].name} {address}"
        self._daemon.inject("heal", {"pciAddress": address})
