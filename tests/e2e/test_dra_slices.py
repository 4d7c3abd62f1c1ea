"""Claims with amounts, on a release that has the feature gates for them."""

import pytest

from allocations import Allocations
from amd import assert_no_compute_unit_twice
from claims import (DRA, await_unschedulable, claim, claim_template, claiming_pod, request,
                    run_claims, using)
from dry_run import refusal
from runtime_pods import await_output, inside, runtime_pod
from waiting import eventually

pytestmark = pytest.mark.usefixtures("dra_slices", "device_classes")

QUARTERS = {"amd-gpu": "16Gi", "ascend-npu": "16Gi", "hygon-dcu": "16Gi", "intel-gpu": "4Gi",
            "kunlun-xpu": "24Gi"}
SLICED_IN_HARDWARE = {"ascend-npu", "intel-gpu", "kunlun-xpu"}
NVIDIA = DRA | {"backends": {"nvidia": {"enabled": True}}}


def test_four_quarters_fill_one_device_of_each_vendor(cluster, start_daemon):
    daemon = start_daemon("mixed", cluster.api_flags, DRA)
    pairs = {f"{kind}-{number}": request(kind, memory=memory, cores="25")
             for kind, memory in QUARTERS.items() for number in range(4)}

    run_claims(cluster, *(claiming_pod(*pair) for pair in pairs.items()))

    daemon.await_owners(*pairs)
    allocations = Allocations(cluster, daemon)
    for kind in QUARTERS:
        quarters = [allocations.slice(f"{kind}-{number}", own_nodes=kind in SLICED_IN_HARDWARE)
                    for number in range(4)]
        card = quarters[0].device
        assert {quarter.device["id"] for quarter in quarters} == {card["id"]}
        assert (card["freeMemoryGib"], card["freeCorePercent"]) == (0, 0)
        if kind == "amd-gpu":
            assert_no_compute_unit_twice(quarters)
    assert daemon.status()["problems"] == []


def test_a_claim_without_amounts_waits_for_a_whole_device(cluster, start_daemon):
    daemon = start_daemon("910b3", cluster.api_flags, DRA, cards=1)
    run_claims(cluster, claiming_pod("small", request("ascend-npu", memory="10Gi")))
    assert cluster.view("small").env["ACCELSLICE_MEMORY_MIB"] == "16384"

    cluster.create(*claiming_pod("whole", request("ascend-npu")))

    await_unschedulable(cluster, "whole")
    cluster.delete("small")
    cluster.await_running("whole")
    daemon.await_owners("whole")
    assert Allocations(cluster, daemon).whole("whole") == daemon.devices().keys()


def test_memory_alone_shares_a_card_whose_cores_are_shared(cluster, start_daemon):
    daemon = start_daemon("h100", cluster.api_flags, NVIDIA)

    run_claims(cluster, *(claiming_pod(name, request("nvidia-gpu", memory="500Mi"))
                          for name in ("one", "two")))

    daemon.await_owners("one", "two")
    one, two = cluster.view("one"), cluster.view("two")
    assert one.device_ids == two.device_ids
    assert 500 <= int(one.env["ACCELSLICE_MEMORY_MIB"]) <= 512


def test_mig_instances_are_made_on_demand(cluster, start_daemon):
    daemon = start_daemon("a100-mig", cluster.api_flags, NVIDIA, cards=1)
    sizes = {"small": "4Gi", "large": "18Gi"}

    run_claims(cluster, *(claiming_pod(name, request("nvidia-gpu", memory=memory))
                          for name, memory in sizes.items()))

    daemon.await_owners(*sizes)
    assert {grant["memoryEnforcement"] for grant in daemon.grants().values()} == {"hardware"}
    small, large = cluster.view("small"), cluster.view("large")
    assert small.device_nodes - large.device_nodes and large.device_nodes - small.device_nodes
    assert 4096 <= int(small.env["ACCELSLICE_MEMORY_MIB"]) < 18432
    assert int(large.env["ACCELSLICE_MEMORY_MIB"]) >= 18432


def test_one_container_has_a_cap_and_a_mask_on_each_of_two_cards(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, DRA, cards=2)
    # The runtime counts them as the driver has numbered them, and not in the order of the bus.
    first, second = sorted(daemon.devices().values(), key=lambda each: min(each["deviceNodes"]))

    run_claims(cluster, claiming_pod(
        "spanning", request("amd-gpu", "a", where={"id": first["id"]}, memory="512Mi", cores="25"),
        request("amd-gpu", "b", where={"id": second["id"]}, memory="1Gi", cores="50"),
        base=runtime_pod("spanning", {})))

    view = cluster.view("spanning")
    assert view.env["HSA_CU_MASK"] == "0:0-25;1:0-51"
    assert view.device_nodes == {*first["deviceNodes"], *second["deviceNodes"]}
    assert inside(
        cluster, "spanning", f"STAND_IN_DEVICES={first['pciAddress']},{second['pciAddress']} "
        "/runtimes/workload_wheel linked use:0 fill:hipMalloc use:1 fill:hipMalloc"
    ).splitlines() == ["511 0x2", "1023 0x2"]


def test_two_pods_on_one_claim_share_its_cap(cluster, start_daemon):
    start_daemon("mi210", cluster.api_flags, DRA)
    shared = claim("shared", request("amd-gpu", memory="1Gi", cores="25"))
    cluster.create(shared)
    cluster.run_pods(*(using(runtime_pod(name, {}), shared) for name in ("early", "late")))
    fill = "/runtimes/workload_wheel linked fill:hipMalloc"

    inside(cluster, "early", f"{fill} wait >/dev/shm/output 2>&1 &")

    await_output(cluster, "early", ["1023 0x2"])
    assert inside(cluster, "late", fill) == "0 0x2\n"


def test_claims_without_room_stay_off_the_node(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, DRA, cards=1)
    large = request("amd-gpu", memory="24Gi", cores="30")
    run_claims(cluster, claiming_pod("one", large), claiming_pod("two", large))

    cluster.create(*claiming_pod("three", large))

    await_unschedulable(cluster, "three")
    cluster.delete("one")
    daemon.await_owners("two", "three")


@pytest.mark.parametrize("wrong, remedy", [
    (request("amd-gpu", memory="16Gi"), "write both, as in {memory: 16Gi, cores: 25}"),
    (request("ascend-npu", cores="25"), "cores alone, which would take all the memory"),
    (request("amd-gpu", memory="16Gi", cores="150"), "a percentage of one device"),
    (request("nvidia-gpu", memory="16"), "16 bytes of memory; add a unit"),
    (request("intel-gpu", mem="4Gi"), "there are only memory and cores")])
@pytest.mark.parametrize("make", [claim, claim_template])
def test_a_wrong_claim_is_refused_at_creation_with_the_right_form(cluster, make, wrong, remedy):
    def refused():
        assert remedy in refusal(cluster, make("wrong", wrong))
    eventually(refused)
