"""The cards of the profile `mixed`, read from the simulator's files and not from the daemon."""

import contextlib
from dataclasses import dataclass

from pods import Resource


@dataclass(frozen=True)
class Vendor:
    name: str
    kind: str  # Its device class, without the domain.
    resource: Resource
    memory_mib: int
    sliced: bool = True

    @property
    def quarter_gib(self):
        return round(self.memory_mib / 4096)


VENDORS = {
    "0x1002": Vendor("amd", "amd-gpu", Resource("amd.com/gpu"), 65520),
    "0x19e5": Vendor("ascend", "ascend-npu", Resource("huawei.com/Ascend910"), 65536),
    "0x1da3": Vendor("gaudi", "gaudi", Resource("habana.ai/gaudi"), 131072, sliced=False),
    "0x1d94": Vendor("hygon", "hygon-dcu", Resource("hygon.com/dcu"), 65520),
    "0x8086": Vendor("intel", "intel-gpu", Resource("gpu.intel.com/i915"), 16288),
    "0x1d22": Vendor("kunlun", "kunlun-xpu", Resource("kunlunxin.com/xpu"), 98304),
}


@dataclass(frozen=True)
class Part:
    """What a device node opens: a card, or one of its vNPUs or SR-IOV functions."""

    card: str  # Its PCI address.
    function: str  # Empty for the card itself.
    made: int  # When its node was made, which tells a function from a later one in its place.


class Hardware:
    """Make it before any card is partitioned."""

    def __init__(self, root):
        self._root = root
        self._pci = root / "sys/bus/pci/devices"
        ids = {path.name: (path / "vendor").read_text().strip() for path in self._pci.iterdir()}
        self.cards = {address: VENDORS[ids[address]] for address in sorted(ids)}

    def parts(self):
        """By device number. A part that is being made or destroyed may be missing."""
        parts = {}
        for nodes in (self._drm(), self._kunlun(), self._ascend(), self._gaudi()):
            for name, card, function in nodes:
                with contextlib.suppress(FileNotFoundError):
                    node = (self._root / "dev" / name).stat()
                    parts[node.st_rdev] = Part(card, function, node.st_ctime_ns)
        return parts

    def _function(self, address):
        """A function is on its card's bus."""
        card = address.rpartition(":")[0] + ":00.0"
        return card, "" if address == card else address

    def _drm(self):
        for link in self._root.glob("sys/class/drm/renderD*"):
            with contextlib.suppress(FileNotFoundError):
                yield f"dri/{link.name}", *self._function(link.readlink().parents[1].name)

    def _kunlun(self):
        for record in self._root.glob(".sim/kunlun/functions/*"):
            with contextlib.suppress(FileNotFoundError):
                yield f"xpu{record.read_text().split()[0]}", *self._function(record.name)

    def _ascend(self):
        for chip in self._root.glob(".sim/ascend/card*/chip"):
            number, bus = map(int, chip.read_text().split()[6:8])
            card = f"0000:{bus:02x}:00.0"
            yield f"davinci{number}", card, ""
            with contextlib.suppress(FileNotFoundError):
                for line in chip.with_name("vnpus").read_text().strip().splitlines():
                    vnpu = line.split()[0]
                    yield f"vdavinci{vnpu}", card, vnpu

    def _gaudi(self):
        for number, card in enumerate((self._root / ".sim/numbers/accel").read_text().split()):
            yield f"accel/accel{number}", card, ""
