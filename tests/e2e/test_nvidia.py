"""NVIDIA's cards under the device plugin, with no runtime of NVIDIA's."""

import sysconfig
from pathlib import Path

from hami import NVIDIA, Choice
from pods import Resource, pod
from runtime_pods import BORROWED, inside, runtime_pod
from waiting import eventually

GPU = Resource("nvidia.com/gpu")
ENABLED = {"backends": {"nvidia": {"enabled": True}}}
LIBCUDA = "/usr/local/nvidia/lib64/libcuda.so.1"
UVM_NODES = {"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"}
# The driver's files are mounted below /usr and /lib, which therefore cannot be the node's.
GLIBC = [Path("/lib", sysconfig.get_config_var("MULTIARCH")), *Path("/").glob("lib*/ld-linux-*")]
BESIDE_THE_DRIVER = {"/runtimes": BORROWED["/runtimes"]} | {str(path): path for path in GLIBC}


def assert_has_the_driver(cluster, name):
    assert cluster.view(name).env["NVIDIA_VISIBLE_DEVICES"] == "void"
    found = inside(cluster, name, f"cat {LIBCUDA} /usr/bin/nvidia-smi; "
                                  f"grep -c {LIBCUDA} /etc/ld.so.cache")
    assert found.split() == ["libcuda", "nvidia-smi", "1"]


def test_once_enabled_a_card_is_given_whole_and_another_as_a_capped_slice(cluster, start_daemon):
    daemon = start_daemon("h100", config={"backends": {}}, cards=2)
    status = daemon.status()
    (notice,) = status["notices"]
    assert "set backends.nvidia.enabled to true" in notice
    assert (status["devices"], status["resources"], status["problems"]) == ([], [], [])

    daemon.configure(ENABLED)

    cluster.await_allocatable(GPU.amounts(whole=2, memory_gib=160, core_percent=200))
    whole = pod("whole", GPU.amounts(whole=1))
    whole["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    cluster.run_pods(whole, runtime_pod("slice", GPU.amounts(memory_gib=1), BESIDE_THE_DRIVER))
    cards = {card["grants"][0]["pod"]: card for card in daemon.devices().values()}
    for name in ("whole", "slice"):
        view = cluster.view(name)
        assert view.device_ids == {cards[name]["id"]}
        assert view.device_nodes == {*cards[name]["deviceNodes"], *UVM_NODES}
        assert_has_the_driver(cluster, name)

    cap = cards["slice"]["grants"][0]["memoryMib"]
    assert inside(cluster, "slice", "/runtimes/workload_wheel proc-address ask:cuda-total "
                                    "ask:nvml-2-total fill:cuMemAlloc_v2"
                  ).splitlines() == [f"{cap}", f"{cap}", f"{cap} 0x2"]
    grant = daemon.grants()["slice", "main", cards["slice"]["id"]]
    assert (grant["memoryEnforcement"], grant["coreEnforcement"]) == ("library", "none")
    assert (grant["memoryPeakMib"], grant["refusedAllocations"]) == (cap, 1)
    assert daemon.status()["notices"] == daemon.status()["problems"] == []


def test_a_mig_instance_is_made_for_its_pod_and_destroyed_after_it(cluster, start_daemon):
    daemon = start_daemon("a100-mig", config=ENABLED, cards=1)
    (card,) = daemon.devices().values()
    in_the_card = daemon.host_root / ".sim/nvidia/cards" / card["pciAddress"] / "instances"

    def await_instances(*profile_ids):
        def listed():
            lines = in_the_card.read_text().strip().splitlines()
            assert sorted(line.split()[0] for line in lines) == sorted(profile_ids)
        eventually(listed)
    one_seventh, three_sevenths = "19", "9"

    cluster.run_pods(pod("small", GPU.amounts(memory_gib=4)),
                     pod("large", GPU.amounts(memory_gib=18)))

    await_instances(one_seventh, three_sevenths)
    assert {name: (grant["memoryMib"], grant["memoryEnforcement"], grant["coreEnforcement"])
            for (name, _, _), grant in daemon.grants().items()} == {
        "small": (4864, "hardware", "hardware"), "large": (19968, "hardware", "hardware")}
    # This host has neither these nodes nor those of UVM, and its driver is the GPU operator's.
    small, large = cluster.view("small").device_nodes, cluster.view("large").device_nodes
    assert small & large == {*card["deviceNodes"], *UVM_NODES}
    for own in (small - large, large - small):
        assert [node.rstrip("0123456789") for node in own] == ["/dev/nvidia-caps/nvidia-cap"] * 2
    assert_has_the_driver(cluster, "small")

    cluster.delete("large")

    await_instances(one_seventh)
    daemon.await_owners("small")


def test_a_slice_lies_on_the_card_that_hami_chose(cluster, scheduler, start_daemon):
    daemon = start_daemon("h100", ["--scheduler=hami", *cluster.api_flags], ENABLED, cards=2)
    choice = Choice(NVIDIA, scheduler.cards(NVIDIA)[1], 3000, 30)
    scheduler.take_lock("chosen")

    scheduler.bind((pod("chosen", NVIDIA.limits(3000, 30)), choice))

    cluster.await_running("chosen")
    scheduler.await_completed("chosen")
    (card,) = [card for card in daemon.devices().values() if card["grants"]]
    assert choice.is_on(card)
    assert card["grants"][0]["memoryMib"] == 3000
    assert cluster.view("chosen").device_nodes == {*card["deviceNodes"], *UVM_NODES}
    assert_has_the_driver(cluster, "chosen")
