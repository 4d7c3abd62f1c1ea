"""Each container gets the slice that it asked for."""

import pytest

from allocations import Allocation, Allocations
from amd import GPU, assert_no_compute_unit_twice, compute_units, size
from cluster import NODE
from pods import container, init_container, pinned, pod, privileged, sidecar


def ask(memory_gib, core_percent=None):
    return GPU.amounts(memory_gib=memory_gib, core_percent=core_percent)


def test_thirty_pods_at_once_each_get_their_own_slice(cluster, start_daemon):
    daemon = start_daemon("mi210")
    percents = {f"cores-{percent}": percent for percent in range(1, 31)}

    cluster.run_pods(*(pod(name, ask(8, percent)) for name, percent in percents.items()))

    allocations = Allocations(cluster, daemon)
    slices = {name: allocations.slice(name) for name in percents}
    for name, percent in percents.items():
        grant = slices[name].grant
        assert (grant["requestedMemoryGib"], grant["requestedCorePercent"]) == (8, percent)
        assert size(slices[name]) == (8190, 104 * percent // 100)
    assert_no_compute_unit_twice(slices.values())


# An MI300X has 38 groups of 8 CUs, of which a quarter rounds down to 9.
@pytest.mark.parametrize("profile, quarter_gib, quarter_units",
                         [("mi210", 16, 26), ("mi300x", 48, 72)])
def test_four_quarters_fill_one_card(cluster, start_daemon, profile, quarter_gib, quarter_units):
    daemon = start_daemon(profile)
    names = [f"quarter-{number}" for number in range(4)]

    cluster.run_pods(*(pod(name, ask(quarter_gib, 25)) for name in names))

    allocations = Allocations(cluster, daemon)
    quarters = [allocations.slice(name) for name in names]
    card = quarters[0].device
    for quarter in quarters:
        assert quarter.device["id"] == card["id"]
        assert size(quarter) == (card["memoryMib"] // 4, quarter_units)
    assert_no_compute_unit_twice(quarters)
    assert (card["freeMemoryGib"], card["freeCorePercent"]) == (0, 0)


def test_init_containers_sidecars_and_several_containers_get_what_each_asked(cluster, start_daemon):
    daemon = start_daemon("mi210")

    cluster.run_pods(
        pod("small-init", ask(16, 25), init=[init_container("init", ask(8, 10))]),
        pod("large-init", ask(16, 25), init=[init_container("init", ask(32, 50))]),
        pod("equal-init", ask(16, 25), init=[init_container("init", ask(16, 25))]),
        pod("with-sidecar", ask(16, 25),
            init=[sidecar("sidecar", ask(8, 10)), init_container("init", ask(4, 5))]),
        pod("several", ask(16, 20),
            others=[container("second", ask(16, 30)), container("memory-only", ask(8)),
                    container("nothing", {})]))

    allocations = Allocations(cluster, daemon)
    sizes = {
        ("small-init", "main"): (16380, 26),
        ("large-init", "main"): (32760, 52),
        ("equal-init", "main"): (16380, 26),
        ("with-sidecar", "main"): (16380, 26),
        ("with-sidecar", "sidecar"): (8190, 10),
        ("several", "main"): (16380, 20),
        ("several", "second"): (16380, 31),
        ("several", "memory-only"): (8190, 13),
    }
    slices = {key: allocations.slice(*key) for key in sizes}
    assert {key: size(held) for key, held in slices.items()} == sizes
    assert_no_compute_unit_twice(slices.values())

    for name in ("small-init", "large-init", "equal-init", "with-sidecar"):
        init, main = allocations.slice(name, "init"), slices[name, "main"]
        assert init.grant["borrowedFrom"] == "main"
        assert (init.device["id"], size(init)) == (main.device["id"], size(main))
        assert compute_units(init) == compute_units(main)

    bystander = cluster.view("several", "nothing")
    assert not bystander.device_nodes
    assert "ACCELSLICE_DEVICES" not in bystander.env


def test_a_privileged_pod_and_one_that_names_its_node_get_their_slices(cluster, start_daemon):
    daemon = start_daemon("mi210")

    cluster.run_pods(pinned(pod("pinned", ask(16, 25)), NODE),
                     privileged(pod("privileged", ask(8, 50))))

    held = Allocations(cluster, daemon).slice("pinned")
    assert size(held) == (16380, 26)
    # The runtime gives a privileged container the node's other devices too.
    view = cluster.view("privileged")
    assert view.device_nodes >= set(held.device["deviceNodes"])
    other = Allocation(view, held.device, daemon.grants()["privileged", "main", held.device["id"]])
    assert size(other) == (8190, 52) and view.env["ACCELSLICE_MEMORY_MIB"] == "8190"
    assert_no_compute_unit_twice([held, other])


def test_pod_that_fits_no_single_card_waits_until_there_is_room(cluster, start_daemon):
    daemon = start_daemon("mi210")
    cluster.run_pods(*(pod(f"tenant-{number}", ask(40)) for number in range(8)))
    vacated = cluster.view("tenant-3").device_ids

    cluster.create(pod("large", ask(30)))

    cluster.await_event("large", "no device has 30 GiB", "most: 24 GiB")
    assert [each["pod"] for each in daemon.status()["waiting"]] == ["large"]
    assert not cluster.has_started("large")

    cluster.delete("tenant-3")

    cluster.await_running("large")
    large = Allocations(cluster, daemon).slice("large")
    assert {large.device["id"]} == vacated
    assert large.grant["memoryMib"] == 65520 * 30 // 64
    assert daemon.status()["waiting"] == []


def test_cores_alone_and_whole_plus_slice_are_refused_with_the_right_form(cluster, start_daemon):
    daemon = start_daemon("mi210")

    cluster.create(pod("cores-alone", GPU.amounts(core_percent=25)),
                   pod("both-forms", GPU.amounts(whole=1, memory_gib=16)))

    cluster.await_event("cores-alone", "amd.com/gpu-memory-gib")
    cluster.await_event("both-forms", "either", " or ", "amd.com/gpu-memory-gib")
    assert not cluster.has_started("cores-alone")
    assert not cluster.has_started("both-forms")
    assert daemon.grants() == {}
