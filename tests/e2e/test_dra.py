"""Claims for whole devices, which need no feature gate."""

import pytest

from allocations import Allocations
from amd import GPU
from claims import (DRA, FIRST_MINOR_WITH_SLICES, await_published, await_unschedulable, claim,
                    claim_template, claiming_pod, published, request, run_claims, using)
from dry_run import refusal
from pods import container, pod
from waiting import eventually

pytestmark = pytest.mark.usefixtures("device_classes")

KINDS = {"amd-gpu": "amd.com/gpu", "ascend-npu": "huawei.com/Ascend910",
         "gaudi": "habana.ai/gaudi", "hygon-dcu": "hygon.com/dcu",
         "intel-gpu": "gpu.intel.com/i915", "kunlun-xpu": "kunlunxin.com/xpu"}
CARD = request("amd-gpu")


def test_a_claim_without_amounts_gets_a_whole_device_of_each_vendor(cluster, start_daemon):
    daemon = start_daemon("mixed", cluster.api_flags, DRA)
    await_published(cluster, daemon.devices())

    run_claims(cluster, *(claiming_pod(kind, request(kind)) for kind in KINDS))

    daemon.await_owners(*KINDS)
    allocations, devices = Allocations(cluster, daemon), daemon.devices()
    for kind, resource in KINDS.items():
        (whole,) = allocations.whole(kind)
        assert (devices[whole]["resource"], devices[whole]["api"]) == (resource, "dra")
        assert devices[whole]["grants"][0]["claim"].startswith(f"{kind}-")
    cluster.await_allocatable(dict.fromkeys(KINDS.values(), 0))
    assert daemon.status()["problems"] == []


def test_a_claim_chooses_by_model_id_numa_node_and_links(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, DRA)
    devices = daemon.devices()
    attributes = await_published(cluster, devices)
    last = max(devices.values(), key=lambda device: device["pciAddress"])
    linked = {"matchAttribute": "accelslice.io/linkGroup"}

    run_claims(cluster, claiming_pod("by-id", request("amd-gpu", where={"id": last["id"]})))
    run_claims(cluster,
               claiming_pod("by-numa", request("amd-gpu", where={"numaNode": last["numaNode"]})),
               claiming_pod("by-model", request("amd-gpu", where={"model": "MI210"})),
               claiming_pod("linked", request("amd-gpu", count=3), constraints=[linked]))
    cluster.create(*claiming_pod("absent", request("amd-gpu", where={"model": "MI100"})))

    await_unschedulable(cluster, "absent")
    daemon.await_owners("by-id", "by-numa", "by-model", "linked")
    allocations = Allocations(cluster, daemon)
    assert allocations.whole("by-id") == {last["id"]}
    (near,) = allocations.whole("by-numa")
    assert devices[near]["numaNode"] == last["numaNode"]
    group = [attributes[each]["linkGroup"] for each in allocations.whole("linked")]
    assert len(group) == 3 and len(set(group)) == 1
    assert attributes[near]["resource.kubernetes.io/pciBusID"] == devices[near]["pciAddress"]


def test_containers_and_pods_share_a_claim_or_take_one_request_each(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, DRA)
    pair = claim("pair", request("amd-gpu", "left"), request("amd-gpu", "right"))
    cluster.create(pair)

    cluster.run_pods(using(pod("apart", {}, others=[container("second", {})]), pair,
                           requests={"main": "left", "second": "right"}))
    cluster.run_pods(using(pod("together", {}), pair))

    left, right = cluster.view("apart"), cluster.view("apart", "second")
    both = cluster.view("together")
    assert len(left.device_ids) == len(right.device_ids) == 1 and len(both.device_ids) == 2
    assert both.device_ids == left.device_ids | right.device_ids
    assert both.device_nodes == left.device_nodes | right.device_nodes
    daemon.await_owners("apart", "together")
    cluster.delete("apart")
    daemon.await_owners("together")


def test_a_cordoned_or_failed_device_takes_no_claim_until_it_returns(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, DRA, cards=2)
    cordoned, failing = daemon.devices().values()

    daemon.command("cordon", cordoned["id"])
    daemon.inject("fail", failing)

    await_published(cluster, [])
    cluster.create(*claiming_pod("patient", CARD))
    await_unschedulable(cluster, "patient")

    daemon.command("uncordon", cordoned["id"])

    assert cluster.view("patient").device_ids == {cordoned["id"]}


def test_a_device_changes_its_api_only_after_its_holder_has_ended(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, {"api": "device-plugin"}, cards=2)
    cluster.run_pods(pod("limits", GPU.amounts(whole=1)))
    (held,) = cluster.view("limits").device_ids
    (free,) = daemon.devices().keys() - {held}

    def plugin_offers_nothing():
        assert not any(each["allocatable"] for each in daemon.status()["resources"])

    daemon.configure(DRA)

    await_published(cluster, [free])
    assert daemon.devices()[held]["movingTo"] == "dra"
    run_claims(cluster, claiming_pod("first", CARD))
    cluster.create(*claiming_pod("second", CARD))
    await_unschedulable(cluster, "second")
    cluster.await_running("limits")
    cluster.delete("limits")
    assert cluster.view("second").device_ids == {held}
    # The daemon lowers the node's allocatable first, and the kubelet's lists only after that.
    eventually(plugin_offers_nothing)
    cluster.await_allocatable(GPU.amounts(whole=0, memory_gib=0))

    daemon.configure({"api": "device-plugin"})

    await_published(cluster, [])
    assert {device["movingTo"] for device in daemon.devices().values()} == {"device-plugin"}
    plugin_offers_nothing()
    cluster.delete("first")
    cluster.run_pods(pod("again", GPU.amounts(whole=1)))
    assert cluster.view("again").device_ids == {free}
    daemon.await_owners("second", "again")
    assert published(cluster) == {}


def test_without_the_gates_a_slice_never_becomes_a_card_unannounced(cluster, start_daemon):
    if cluster.minor_version >= FIRST_MINOR_WITH_SLICES:
        pytest.skip("this release has the gates")
    daemon = start_daemon("mi210", cluster.api_flags, DRA)
    quarter = request("amd-gpu", memory="16Gi", cores="25")

    def apply_is_refused():
        assert "this cluster drops a claim's amounts" in refusal(
            cluster, claim_template("quarter", quarter), "apply")
    eventually(apply_is_refused)
    # Only `apply` leaves a trace of the amounts.
    run_claims(cluster, claiming_pod("created", quarter))

    (card,) = cluster.view("created").device_ids
    cluster.await_event("created", card, "DRAConsumableCapacity")
    assert "DRAConsumableCapacity" in daemon.status()["dra"]["wholeOnlyReason"]
