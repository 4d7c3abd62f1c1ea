"""With Volcano or HAMi, the scheduler chooses a device, which the daemon checks and slices."""

import random
import signal
import time

import pytest

from allocations import Allocations
from cluster import NODE
from hami import AMD, ASCEND, HYGON, KUNLUN, PHASE, TEMPLATES, Choice
from pods import container, init_container, pinned, pod, privileged, sidecar
from waiting import eventually, throughout

pytestmark = pytest.mark.usefixtures("default_status_period")

QUARTER, HALF, WHOLE = 16384, 32768, 65536


@pytest.fixture
def start_for(cluster, scheduler, start_daemon):
    return lambda name, profile: start_daemon(profile, [f"--scheduler={name}", *cluster.api_flags])


def ascend_binding(name, chip, memory_mib=QUARTER):
    return pod(name, ASCEND.limits(memory_mib)), Choice(ASCEND, chip, memory_mib)


def simulated_vnpus(daemon):
    """The node of each vNPU, as a container sees it, to its chip's PCI bus and its template."""
    vnpus = {}
    for path in daemon.host_root.glob(".sim/ascend/card*/vnpus"):
        bus = int(path.with_name("chip").read_text().split()[7])
        for number, template, _ in map(str.split, path.read_text().strip().splitlines()):
            vnpus[f"/dev/davinci{number}"] = bus, template
    return vnpus


def test_thirty_pods_bound_at_once_each_get_their_own_chip_and_template(cluster, scheduler,
                                                                        start_for):
    daemon = start_for("volcano", "910b3")
    chips = scheduler.cards(ASCEND)
    places = [(chip, size) for chip in chips[:2] for size in (HALF, QUARTER, QUARTER)]
    places += [(chip, QUARTER) for chip in chips[2:]] * 4
    random.Random(1).shuffle(places)
    bindings = {f"pod-{n}": ascend_binding(f"pod-{n}", *place) for n, place in enumerate(places)}
    assert len(bindings) == 30

    scheduler.bind(*bindings.values())

    cluster.await_running(*bindings)
    allocations, vnpus = Allocations(cluster, daemon), simulated_vnpus(daemon)
    for name, (_, choice) in bindings.items():
        held = allocations.slice(name, own_nodes=True)
        assert choice.is_on(held.device)
        assert held.grant["memoryMib"] == choice.memory_mib
        (node,) = held.view.device_nodes & vnpus.keys()
        bus = int(held.device["pciAddress"].split(":")[1], 16)
        assert vnpus.pop(node) == (bus, TEMPLATES[choice.memory_mib])
    assert not vnpus

    def all_completed():
        pods = cluster.get("pods")["items"]
        assert {each["metadata"]["annotations"][PHASE] for each in pods} == {"success"}
    eventually(all_completed)

    def all_destroyed():
        assert not list(daemon.host_root.glob(".sim/ascend/card*/vnpus"))
    cluster.clear()
    eventually(all_destroyed)


def test_init_containers_sidecars_and_two_vendors_get_what_was_chosen(cluster, scheduler,
                                                                      start_for):
    daemon = start_for("hami", "mixed")
    chips, gpus, dcus, xpus = map(scheduler.cards, (ASCEND, AMD, HYGON, KUNLUN))
    npu, gpu, dcu = ASCEND.limits(QUARTER), AMD.limits(8190, 25), HYGON.limits(8190, 25)
    chosen = {
        "staged": {"side": Choice(ASCEND, chips[0], QUARTER),
                   "init": Choice(ASCEND, chips[1], QUARTER),
                   "main": Choice(ASCEND, chips[1], QUARTER)},
        "pair": {"main": Choice(AMD, gpus[1], 8190, gpus[1]["devcore"] // 4),
                 "second": Choice(KUNLUN, xpus[1], 24576, 25)},
        "dcu": {"init": Choice(HYGON, dcus[0], 8190, 25), "main": Choice(HYGON, dcus[1], 8190, 25)},
    }
    manifests = [pod("staged", npu, init=[sidecar("side", npu), init_container("init", npu)]),
                 pod("pair", gpu, others=[container("second", KUNLUN.limits(24576))]),
                 pod("dcu", dcu, init=[init_container("init", dcu)])]
    scheduler.take_lock("pair")

    scheduler.bind(*((each, *chosen[each["metadata"]["name"]].values()) for each in manifests))

    cluster.await_running(*chosen)
    allocations = Allocations(cluster, daemon)
    for name, choices in chosen.items():
        for container_name, choice in choices.items():
            own_nodes = choice.kind in (ASCEND, KUNLUN)
            held = allocations.slice(name, container_name, own_nodes)
            assert choice.is_on(held.device)
            assert held.grant["memoryMib"] == choice.memory_mib
            assert held.grant["corePercent"] == 25
        scheduler.await_completed(name)
    assert cluster.view("staged", "init").device_nodes == cluster.view("staged").device_nodes


def test_a_choice_that_spans_devices_is_served_where_the_vendor_can_combine_them(
        cluster, scheduler, start_for):
    daemon = start_for("hami", "mixed")
    gpus, chips = scheduler.cards(AMD), scheduler.cards(ASCEND)

    scheduler.bind((pod("gpus", AMD.limits(8190, 25) | {AMD.resources[0]: 2}),
                    [Choice(AMD, gpu, 8190, gpu["devcore"] // 4) for gpu in gpus]),
                   (pod("npus", ASCEND.limits(QUARTER) | {ASCEND.resources[0]: 2}),
                    [Choice(ASCEND, chip, QUARTER) for chip in chips]))

    cluster.await_running("gpus")
    view = cluster.view("gpus")
    assert len(view.device_ids) == 2
    assert view.device_ids == {device for name, _, device in daemon.grants() if name == "gpus"}
    assert view.env["ACCELSLICE_MEMORY_MIB"] == "8190,8190"
    assert view.env["HSA_CU_MASK"] == "0:0-25;1:0-25"
    cluster.await_event("npus", "vNPU")
    assert not cluster.has_started("npus")


def test_the_lock_is_released_at_admission_and_only_for_its_own_pod(cluster, scheduler, start_for):
    start_for("hami", "910b3")
    chip = scheduler.cards(ASCEND)[0]

    for name, lock_owner in ("by-hami", "by-hami"), ("by-volcano", None):
        manifest, choice = ascend_binding(name, chip)
        manifest["spec"]["containers"][0] |= {"image": "absent:local", "imagePullPolicy": "Never"}
        scheduler.take_lock(lock_owner)
        scheduler.bind((manifest, choice))
        scheduler.await_completed(name)
        cluster.await_event(name, "absent:local", "not present")

    unbound = pod("abc-123", ASCEND.limits(QUARTER))
    unbound["spec"]["schedulerName"] = "played"
    cluster.create(unbound)
    lock = scheduler.take_lock("abc-123")
    scheduler.bind(ascend_binding("abc", chip))
    scheduler.await_completed("abc", lock=lock)

    def kept():
        assert scheduler.lock() == lock
    throughout(6, kept)  # The daemon looks for a stale lock every five seconds.

    def released():
        assert scheduler.lock() is None
    cluster.delete("abc-123")
    eventually(released)


def test_a_pod_stalled_past_its_lock_and_one_bound_elsewhere_take_nothing_of_the_next(
        cluster, scheduler, start_for):
    daemon = start_for("hami", "910b3")
    chips = scheduler.cards(ASCEND)
    stray = ascend_binding("stray", chips[0], WHOLE)
    stray[0]["spec"]["terminationGracePeriodSeconds"] = 0  # No kubelet will confirm its deletion.
    bindings = {"stalled": ascend_binding("stalled", chips[0], HALF),
                "next": ascend_binding("next", chips[1], QUARTER)}
    # HAMi takes over a lock that is five minutes old.
    scheduler.choose(stray, bindings["stalled"], seconds_ago=360)
    scheduler.bind_chosen("stray", node="node2")
    scheduler.choose(bindings["next"])
    lock = scheduler.take_lock("next")

    scheduler.bind_chosen("stalled")
    scheduler.await_completed("stalled", lock=lock)
    scheduler.bind_chosen("next")
    scheduler.await_completed("next")

    cluster.await_running(*bindings)
    allocations = Allocations(cluster, daemon)
    for name, (_, choice) in bindings.items():
        held = allocations.slice(name, own_nodes=True)
        assert choice.is_on(held.device)
        assert held.grant["memoryMib"] == choice.memory_mib
    daemon.await_owners(*bindings)
    assert cluster.get("pod", "stray")["metadata"]["annotations"][PHASE] == "allocating"


def test_any_handshake_is_replaced_at_the_start_and_by_the_next_report(scheduler, start_for):
    scheduler.set_handshakes("Requesting_2020.01.01 00:00:00", "Reported 2020-01-01 00:00:00", "")
    since = time.time()
    start_for("hami", "mixed")
    scheduler.await_handshakes(since)

    # The first two are from a clock that runs ahead.
    scheduler.set_handshakes("Requesting_2999.01.01 00:00:00", "Reported_2999.01.01 00:00:00",
                             "Deleted_2020.01.01 00:00:00")
    scheduler.await_handshakes(since)


def test_kill_9_leaves_no_lock_behind(cluster, scheduler, start_for):
    daemon = start_for("hami", "910b3")
    chip = scheduler.cards(ASCEND)[0]
    scheduler.bind(ascend_binding("admitted", chip))
    cluster.await_running("admitted")

    # What a daemon leaves if it dies between the pod's admission and the lock's release.
    daemon.stop(signal.SIGKILL)
    cluster.kubectl("annotate", "--overwrite", "pod", "admitted", f"{PHASE}=allocating")
    scheduler.take_lock("admitted")
    daemon.start()
    scheduler.await_completed("admitted")

    daemon.stop(signal.SIGKILL)
    scheduler.take_lock("turned-away")
    scheduler.bind(ascend_binding("turned-away", chip))
    cluster.await_event("turned-away", "Allocate failed")
    daemon.start()
    scheduler.await_completed("turned-away", "failed")


def test_forged_choices_are_refused_and_a_failed_chip_has_no_room(cluster, scheduler, start_for):
    daemon = start_for("volcano", "910b3")
    taken, free, failing, *_ = scheduler.cards(ASCEND)
    scheduler.bind(ascend_binding("owner", taken, WHOLE))
    cluster.await_running("owner")

    scheduler.bind((pod("greedy", ASCEND.limits(QUARTER)), Choice(ASCEND, free, HALF)),
                   ascend_binding("foreign", free | {"id": "elsewhere"}),
                   ascend_binding("intruder", taken),
                   (pod("unchosen", ASCEND.limits(QUARTER)),),
                   (privileged(pod("privileged", ASCEND.limits(QUARTER))),))
    cluster.create(pinned(pod("pinned", ASCEND.limits(QUARTER)), NODE))

    cluster.await_event("greedy", "32768 MiB exceeds its limit of 16384")
    cluster.await_event("foreign", "elsewhere", "is not on this node", NODE)
    cluster.await_event("intruder", taken["id"], "whole")
    unchosen = "unchosen", "privileged", "pinned"
    for name in unchosen:
        cluster.await_event(name, "no device was chosen", "schedulerName", "nodeName")
    assert not any(map(cluster.has_started, ("greedy", "foreign", "intruder", *unchosen)))
    daemon.await_owners("owner")
    assert not simulated_vnpus(daemon)

    daemon.inject("fail", daemon.devices()[f"ascend-{failing['id']}"])

    def withdrawn():
        cards = scheduler.cards(ASCEND)
        assert failing | {"health": False, "count": 0, "devmem": 0} in cards
        assert free in cards
    eventually(withdrawn)
