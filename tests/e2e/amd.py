"""What the tests know of AMD GPUs."""

from collections import Counter

from pods import Resource

GPU = Resource("amd.com/gpu")
IDLE_MI210_NODE = GPU.amounts(whole=8, memory_gib=512, core_percent=800)


def parse_cu_mask(mask):
    """The CUs that HSA_CU_MASK, such as 0:0-12,20, leaves to a container."""
    gpu, ranges = mask.split(":")
    assert gpu == "0"
    units = []
    for text in ranges.split(","):
        first, _, last = text.partition("-")
        units += range(int(first), int(last or first) + 1)
    return units


def compute_units(allocation):
    units = parse_cu_mask(allocation.view.env["HSA_CU_MASK"])
    assert max(units) < allocation.device["cores"]
    return units


def size(allocation):
    """(MiB, number of CUs)."""
    return allocation.grant["memoryMib"], len(compute_units(allocation))


def assert_no_compute_unit_twice(allocations):
    uses = Counter((each.device["id"], unit)
                   for each in allocations for unit in compute_units(each))
    assert [unit for unit, count in uses.items() if count > 1] == []
