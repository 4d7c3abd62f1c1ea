"""What each Job of the soak asks for, and how it is to end."""

import itertools
import math
from dataclasses import dataclass, field

from claims import claim_template, request
from pods import job
from soak import containers
from soak.hardware import VENDORS, Vendor

# The init containers that end. `download` has no device, and is like the pull of an image.
ORDINARY_INIT = ("download", "init")
CANCELLATION = "deleted soon after its binding"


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

    @property
    def template_name(self):
        return f"{self.vendor.name}-{self.quarters or 'whole'}"

    def claim_template(self):
        amounts = {"memory": f"{self.vendor.quarter_gib * self.quarters}Gi",
                   "cores": str(25 * self.quarters)} if self.quarters else {}
        return claim_template(self.template_name, request(self.vendor.kind, **amounts))


@dataclass
class Plan:
    name: str
    asks: dict = field(repr=False)  # By container, in order. None asks for no device.
    seconds: float = math.inf  # How long it runs.
    init_seconds: float = 0
    ending: str = "deletion"  # Or exit, forced deletion, or CANCELLATION.

    @property
    def is_witness(self):
        return self.seconds == math.inf

    @property
    def shape(self):
        return "+".join(self.asks)

    def manifest(self, dra_vendors):
        made, claims = {}, {}
        for name, ask in self.asks.items():
            by_claim = ask and ask.vendor in dra_vendors
            made[name] = containers.manifest(self.name, name,
                                             ask.limits() if ask and not by_claim else {})
            if by_claim:
                entry = "main" if name == "init" else name
                claims[entry] = {"name": entry, "resourceClaimTemplateName": ask.template_name}
                made[name]["resources"]["claims"] = [{"name": entry}]
        if "sidecar" in made:
            made["sidecar"]["restartPolicy"] = "Always"
        first = [made.pop(name) for name in (*ORDINARY_INIT, "sidecar") if name in made]
        return job(self.name, {}, initContainers=first, containers=list(made.values()), volumes=[],
                   hostNetwork=True, terminationGracePeriodSeconds=2,
                   resourceClaims=list(claims.values()))


def claim_templates(vendors):
    """One for each request that a plan can make of these vendors."""
    asks = [Ask(vendor, cards=1) for vendor in vendors]
    asks += [Ask(vendor, quarters=count) for vendor in vendors if vendor.sliced for count in (1, 2)]
    return [ask.claim_template() for ask in asks]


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
        asks = random.choice(
            [{"main": main}] * 4 + [{"download": None, "main": main}] * 2
            + [{"init": main, "main": main}] * 2
            + [{"sidecar": other, "main": main}, {"main": main, "second": other}])
        ending = random.choice(
            ["exit"] * 12 + ["deletion"] * 4 + ["forced deletion"] * 3 + [CANCELLATION])
        yield Plan(f"{vendor.name}-{number}", asks, seconds=random.uniform(0.5, 4),
                   init_seconds=random.uniform(0, 6), ending=ending)
