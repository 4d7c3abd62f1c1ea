"""One daemon serves every vendor at once."""

import os
from collections import Counter

from allocations import Allocations
from pods import Resource, pod

# Each resource's name in pod names, and a quarter of its device in GiB where it is sliced.
VENDORS = {
    "amd": (Resource("amd.com/gpu"), 16),
    "ascend": (Resource("huawei.com/Ascend910"), 16),
    "gaudi": (Resource("habana.ai/gaudi"), None),
    "hygon": (Resource("hygon.com/dcu"), 16),
    "intel": (Resource("gpu.intel.com/i915"), 4),
    "kunlun": (Resource("kunlunxin.com/xpu"), 24),
}
# Slices that the hardware holds each have a device node of their own.
SLICED_IN_HARDWARE = {"ascend", "intel", "kunlun"}


def whole_pod(vendor):
    return pod(f"{vendor}-whole", VENDORS[vendor][0].amounts(whole=1))


def quarter_pod(vendor, number):
    resource, gib = VENDORS[vendor]
    return pod(f"{vendor}-{number}", resource.amounts(memory_gib=gib, core_percent=25))


def test_a_whole_card_and_four_quarters_of_every_vendor_run_at_once(cluster, start_daemon):
    daemon = start_daemon("mixed")
    sliced = [vendor for vendor, (_, gib) in VENDORS.items() if gib]

    cluster.run_pods(*map(whole_pod, VENDORS),
                     *(quarter_pod(vendor, number) for vendor in sliced for number in range(4)))

    allocations, devices = Allocations(cluster, daemon), daemon.devices()
    for vendor, (resource, _) in VENDORS.items():
        (whole,) = allocations.whole(f"{vendor}-whole")
        assert devices[whole]["resource"] == resource.name
    for vendor in sliced:
        quarters = [allocations.slice(f"{vendor}-{number}", own_nodes=vendor in SLICED_IN_HARDWARE)
                    for number in range(4)]
        card = quarters[0].device
        assert card["resource"] == VENDORS[vendor][0].name
        assert {quarter.device["id"] for quarter in quarters} == {card["id"]}
        assert (card["freeMemoryGib"], card["freeCorePercent"]) == (0, 0)
        assert sum(quarter.grant["memoryMib"] for quarter in quarters) <= card["memoryMib"]
        if vendor in SLICED_IN_HARDWARE:
            host_wide = cluster.view(f"{vendor}-whole").device_nodes & set(card["deviceNodes"])
            own = [quarter.view.device_nodes - host_wide for quarter in quarters]
            assert set(Counter(node for nodes in own for node in nodes).values()) == {1}
            assert all(own)
    assert daemon.status()["problems"] == []


def test_a_whole_card_keeps_its_guard_and_gets_its_links(cluster, start_daemon):
    daemon = start_daemon("mixed")
    guards = {"amd": "AMD_VISIBLE_DEVICES", "hygon": "DCU_VISIBLE_DEVICES"}
    pods = {vendor: whole_pod(vendor) for vendor in guards}
    for vendor, guard in guards.items():
        pods[vendor]["spec"]["containers"][0]["env"] = [{"name": guard, "value": "all"}]

    cluster.run_pods(*pods.values(), whole_pod("intel"))

    for vendor, guard in guards.items():
        assert cluster.view(f"{vendor}-whole").env[guard] == "void"
    (card,) = Allocations(cluster, daemon).whole("intel-whole")
    targets = cluster.kubectl("exec", "intel-whole", "--", "/bin/sh", "-c",
                              "realpath /dev/dri/by-path/*")
    assert sorted(targets.split()) == sorted(daemon.devices()[card]["deviceNodes"])


def test_a_user_opens_closed_nodes_through_cdi_or_with_their_group(cluster, start_daemon):
    daemon, render = start_daemon("mixed"), 109
    os.chown(daemon.host_root / "dev/kfd", 0, render)
    os.chmod(daemon.host_root / "dev/kfd", 0o660)
    pods = [quarter_pod("amd", 0), whole_pod("hygon"), whole_pod("amd")]
    for each in pods:
        each["spec"]["securityContext"] = {"runAsUser": 65534, "runAsGroup": 65534}
        each["spec"]["containers"][0]["command"] = ["sleep", "inf"]  # It cannot write a report.
    for whole in pods[1:]:
        whole["spec"]["securityContext"]["supplementalGroups"] = [render]

    cluster.run_pods(*pods)

    for each in pods:
        assert cluster.kubectl("exec", each["metadata"]["name"], "--", "/bin/sh", "-c",
                               "[ -r /dev/kfd ] && [ -w /dev/kfd ] && echo open") == "open\n"


def test_other_vendors_start_pods_while_one_library_hangs(cluster, start_daemon):
    daemon = start_daemon("mixed")
    ascend, _ = VENDORS["ascend"]
    card = next(each for each in daemon.devices().values() if each["resource"] == ascend.name)
    others = [vendor for vendor in VENDORS if vendor != "ascend"]

    daemon.inject("hang", card)

    cluster.await_allocatable(ascend.amounts(whole=0, memory_gib=0, core_percent=0))
    cluster.run_pods(*map(whole_pod, others), quarter_pod("kunlun", 0))
    allocations = Allocations(cluster, daemon)
    for vendor in others:
        assert len(allocations.whole(f"{vendor}-whole")) == 1
    allocations.slice("kunlun-0", own_nodes=True)
    for device in daemon.devices().values():
        assert device["health"] == ("unknown" if device["backend"] == "ascend" else "healthy")
    (problem,) = daemon.status()["problems"]
    assert problem.startswith("ascend: ")

    daemon.inject("heal", card)

    cluster.run_pods(quarter_pod("ascend", 0))
    Allocations(cluster, daemon).slice("ascend-0", own_nodes=True)
