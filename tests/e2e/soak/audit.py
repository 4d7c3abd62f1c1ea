"""Checks what running containers hold against what they asked, each other and the hardware."""

import contextlib
import itertools
from collections import defaultdict
from dataclasses import dataclass

from soak import require


@dataclass(frozen=True)
class Tenure:
    """What a container had when it was first seen."""

    parts: frozenset
    cdi_files: frozenset


class Audit:
    def __init__(self, cluster, daemon, hardware):
        self._cdi_dir = cluster.path("/run/cdi")
        self._state_dir = daemon.state_dir
        self._hardware = hardware
        self._tenures = {}  # By container.
        self.most_at_once = 0

    def check(self, started):
        """`started` maps the containers that are new to what they asked."""
        parts, specs = self._hardware.parts(), self._read_specs()
        # Those that still run now ran together while the files were read.
        self._tenures = {each: held for each, held in self._tenures.items() if each.runs()}
        for container, ask in started.items():
            tenure = Tenure(
                frozenset(parts[number] for number in container.device_numbers & parts.keys()),
                frozenset(name for name, text in specs.items() if container.pod_uid in text))
            if container.runs():
                self._check_request(container, ask, tenure)
                self._tenures[container] = tenure
        self.most_at_once = max(self.most_at_once, len(self._tenures))

        by_card = defaultdict(list)
        for container, tenure in self._tenures.items():
            lost = (tenure.parts - set(parts.values())) | (tenure.cdi_files - specs.keys())
            require(not lost, f"{container} runs, but has lost {set(lost)}")
            for part in tenure.parts:
                by_card[part.card].append((container, part))
        for card, containers in by_card.items():
            self._check_sharing(card, containers)

    def assert_nothing_leaked(self):
        """Every CDI file, container directory, vNPU and split card has a running container."""
        files = {name for tenure in self._tenures.values() for name in tenure.cdi_files}
        held = {part for tenure in self._tenures.values() for part in tenure.parts if part.function}
        split = {part.card for part in held if self._hardware.cards[part.card].name != "ascend"}
        leaks = [name for name in self._read_specs() if name not in files]
        leaks += [path for path in self._state_dir.glob("containers/*")
                  if not any(name.endswith(f"-{path.name}.json") for name in files)]
        leaks += [part for part in self._hardware.parts().values()
                  if part.function and part not in held and part.card not in split]
        assert not leaks, f"leaked: {leaks}"

    def _read_specs(self):
        specs = {}
        for path in self._cdi_dir.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                specs[path.name] = path.read_text()
        return specs

    def _check_request(self, container, ask, tenure):
        vendors = [self._hardware.cards[part.card] for part in tenure.parts]
        if not ask:
            require(not vendors, f"{container} asked for no device, and has {tenure}")
            return
        complaint = f"{container} asked for {ask.limits()}, and has {container!r} on {tenure}"
        require(vendors == [ask.vendor] * (ask.cards or 1), complaint)
        if ask.cards:
            require(not container.memory_mib and not any(part.function for part in tenure.parts),
                    complaint)
        else:
            # Sizes are nominal, and only a split that is already there rounds a request up.
            quarters = round(4 * container.memory_mib / ask.vendor.memory_mib)
            rounded_up = ask.vendor.name in ("intel", "kunlun") and quarters > ask.quarters
            require((quarters == ask.quarters or rounded_up) and tenure.cdi_files, complaint)

    def _check_sharing(self, card, containers):
        for (one, its_part), (other, other_part) in itertools.combinations(containers, 2):
            by_function = "" != its_part.function != other_part.function != ""
            by_mask = (one.compute_units and other.compute_units
                       and not one.compute_units & other.compute_units)
            require(by_function or by_mask, f"{card} is granted twice: {one!r} and {other!r}")
        granted = sum(container.memory_mib for container, _ in containers)
        require(granted <= self._hardware.cards[card].memory_mib,
                f"{granted} MiB of {card} are granted: {containers}")
