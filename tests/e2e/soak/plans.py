"""What each pod of the soak asks for, and how it is to end."""

import itertools
import math
from dataclasses import dataclass, field

from soak import containers
from soak.hardware import VENDORS, Vendor


@dataclass(frozen=True)
class Ask:
    """One container's request: `cards` whole devices, or else `quarters` of one."""

    vendor: Vendor
    cards: int = 0
    quarters: int = 0
    with_cores: bool = True

    def limits(self):
        if self.cards:
            return self.vendor.resource.amounts(whole=self.cards)
        return self.vendor.resource.amounts(
            memory_gib=self.vendor.quarter_gib * self.quarters,
            core_percent=25 * self.quarters if self.with_cores else None)


@dataclass
class Plan:
    name: str
    asks: dict = field(repr=False)  # By container: init, sidecar, main or second.
    seconds: float = math.inf  # How long it runs.
    ending: str = "deletion"  # Or exit, or forced deletion.

    @property
    def is_witness(self):
        return self.seconds == math.inf

    @property
    def shape(self):
        return "+".join(self.asks)

    def manifest(self):
        made = {name: containers.manifest(self.name, name, ask.limits())
                for name, ask in self.asks.items()}
        if "sidecar" in made:
            made["sidecar"]["restartPolicy"] = "Always"
        first = [made.pop(name) for name in ("init", "sidecar") if name in made]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": self.name},
                "spec": {"initContainers": first, "containers": list(made.values()),
                         "restartPolicy": "Never", "hostNetwork": True,
                         "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 2}}


def witnesses():
    """Pods that stay throughout. Each vendor is left a card for the others."""
    plans = [Plan(f"witness-{vendor.name}",
                  {"main": Ask(vendor, quarters=1) if vendor.sliced else Ask(vendor, cards=1)})
             for vendor in VENDORS.values()]
    ask = plans[0].asks["main"]
    return [*plans, Plan("witness-init", {"init": ask, "main": ask})]


def endless(vendor, random):
    """Plans whose container `main` asks for this vendor."""
    sliced = [each for each in VENDORS.values() if each.sliced]
    for number in itertools.count():
        main = Ask(vendor, cards=1)
        if vendor.sliced and random.random() < 0.8:
            main = Ask(vendor, quarters=random.choice((1, 1, 1, 2)),
                       with_cores=random.random() < 0.7)
        other = Ask(random.choice(sliced), quarters=1)
        asks = random.choice([{"main": main}] * 6 + [
            {"init": main, "main": main}, {"init": main, "main": main},
            {"sidecar": other, "main": main}, {"main": main, "second": other}])
        yield Plan(f"{vendor.name}-{number}", asks, random.uniform(0.5, 5),
                   random.choice(("exit", "exit", "deletion", "deletion", "forced deletion")))
