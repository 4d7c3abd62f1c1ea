"""The node advertises what can still be placed, and no more."""

import re

from allocations import Allocations
from amd import GPU, IDLE_MI210_NODE
from cluster import NODE
from pods import container, init_container, pod


def test_describe_node_shows_cards_memory_and_cores(cluster, start_daemon):
    start_daemon("mi210")

    description = cluster.kubectl("describe", "node", NODE)

    for heading in ("Capacity", "Allocatable"):
        section = re.search(rf"^{heading}:\n((?: .*\n)+)", description, re.MULTILINE)[1]
        counts = re.findall(r"(amd\.com/\S+): +(\d+)", section)
        assert {name: int(count) for name, count in counts} == IDLE_MI210_NODE


def test_each_container_of_a_pod_gets_its_own_whole_cards(cluster, start_daemon):
    daemon = start_daemon("mi210")

    cluster.run_pods(pod("job", GPU.amounts(whole=2),
                         init=[init_container("init", GPU.amounts(whole=1))],
                         others=[container("second", GPU.amounts(whole=1))]))

    allocations = Allocations(cluster, daemon)
    init, main, second = (allocations.whole("job", name) for name in ("init", "main", "second"))
    assert (len(init), len(main), len(second)) == (1, 2, 1)
    assert main.isdisjoint(second)
    assert init <= main | second


def test_sliced_card_is_not_advertised_whole_until_its_pod_ends(cluster, start_daemon):
    daemon = start_daemon("mi210")
    cluster.run_pods(pod("slice", GPU.amounts(memory_gib=16, core_percent=25)))
    sliced = cluster.view("slice").device_ids
    cluster.await_allocatable(GPU.amounts(whole=7, memory_gib=512, core_percent=800))

    cluster.run_pods(pod("seven", GPU.amounts(whole=7)))
    cluster.create(pod("eighth", GPU.amounts(whole=1)))

    assert Allocations(cluster, daemon).whole("seven") == daemon.devices().keys() - sliced
    cluster.await_event("eighth", "Insufficient amd.com/gpu")

    cluster.delete("slice")

    cluster.await_running("eighth")
    assert Allocations(cluster, daemon).whole("eighth") == sliced


def test_whole_card_is_not_advertised_in_slices_until_its_pod_ends(cluster, start_daemon):
    daemon = start_daemon("mi210")
    cluster.run_pods(pod("seven", GPU.amounts(whole=7)))
    taken = Allocations(cluster, daemon).whole("seven")
    cluster.await_allocatable(GPU.amounts(whole=8, memory_gib=64, core_percent=100))

    cluster.run_pods(pod("first", GPU.amounts(memory_gib=48)))
    cluster.create(pod("second", GPU.amounts(memory_gib=48)))

    assert Allocations(cluster, daemon).slice("first").device["id"] not in taken
    cluster.await_event("second", "Insufficient amd.com/gpu-memory-gib")

    cluster.delete("seven")

    cluster.await_running("second")
    assert Allocations(cluster, daemon).slice("second").device["id"] in taken

    cluster.delete("first", "second")

    daemon.await_owners()
    cluster.await_allocatable(IDLE_MI210_NODE)


def test_failed_card_leaves_allocatable_and_returns_when_healed(cluster, start_daemon):
    daemon = start_daemon("mi210", config={"probeInterval": "200ms"})
    card, *others = daemon.devices().values()

    daemon.inject("fail", card)

    cluster.await_allocatable(GPU.amounts(whole=7, memory_gib=448, core_percent=700))
    failed = daemon.devices()[card["id"]]
    assert failed["health"] == "unhealthy"
    assert failed["healthReason"]
    cluster.run_pods(pod("seven", GPU.amounts(whole=7)))
    assert Allocations(cluster, daemon).whole("seven") == {other["id"] for other in others}

    daemon.inject("heal", card)

    cluster.await_allocatable(GPU.amounts(whole=8, memory_gib=64, core_percent=100))
    assert daemon.devices()[card["id"]]["health"] == "healthy"
    cluster.run_pods(pod("eighth", GPU.amounts(whole=1)))
    assert Allocations(cluster, daemon).whole("eighth") == {card["id"]}
