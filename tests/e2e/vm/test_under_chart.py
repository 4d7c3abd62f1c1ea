"""The chart, on a node with systemd, cgroup v2 and containerd 2."""

import json

import pytest

from allocations import Allocations
from amd import GPU, IDLE_MI210_NODE, size
from chart import NAMESPACE, Release
from claims import CHART_VALUES, DRA, claiming_pod, request, run_claims
from pods import REPORT_DIR, deployment, pod
from runtime_pods import inside
from test_limiter import limits, slice_pod
from waiting import eventually

QUARTER = GPU.amounts(memory_gib=16, core_percent=25)


class MachineRelease(Release):
    def status(self):
        (daemon,) = self._cluster.get(NAMESPACE, "pods")["items"]
        assert daemon["status"].get("podIP")
        return self._cluster.fetch_status(daemon["status"]["podIP"])


@pytest.fixture(scope="module")
def release(machine):
    release = MachineRelease(machine)
    try:
        release.apply({"simulate": {"profile": "mi210"}})
        machine.await_allocatable(IDLE_MI210_NODE)
        yield release
    finally:
        machine.clear()
        release.uninstall()


@pytest.fixture
def start_pods(machine, release):
    """Afterwards the pods are deleted, and all that they held must be released."""
    yield machine.run_pods
    machine.clear()
    release.await_owners()
    eventually(machine.assert_no_cdi_file)


def test_commands_in_the_daemons_pod_need_no_flags(release):
    def command(name):
        return json.loads(release.kubectl("exec", "daemonset/accelslice", "--container=accelslice",
                                          "--", "accelslice", name, "--output=json"))

    assert {each["id"] for each in command("devices")["devices"]} == set(release.devices())
    results = {(each["check"], each["result"]) for each in command("doctor")["findings"]}
    assert results >= {("drivers", "ok"), ("kubelet", "ok"), ("cgroups", "ok")}


def test_pods_get_their_devices_and_caps_and_keep_them_through_a_kubelet_restart(
        machine, release, start_pods):
    def containers():
        return {name: [each["containerID"] for each in status["containerStatuses"]]
                for name, status in machine.pod_statuses().items()}

    def registrations():
        return min(each["registrations"] for each in release.status()["resources"])

    start_pods(pod("whole", GPU.amounts(whole=1)), slice_pod("greedy", 1))
    allocations = Allocations(machine, release)
    assert len(allocations.whole("whole")) == 1
    assert allocations.slice("greedy").grant["memoryMib"] == 1023
    filled = inside(machine, "greedy", "/runtimes/workload_wheel linked fill:hipMalloc")
    assert filled == "1023 0x2\n"
    assert limits(release)["greedy"] == ("library", 0, 1023, 1)
    running, grants, earlier = containers(), release.grants(), registrations()

    machine.shell("systemctl restart containerd kubelet")

    def registered_again():
        assert registrations() > earlier
    eventually(registered_again)
    # By the time that a new pod runs, the kubelet has judged the older ones.
    start_pods(pod("newcomer", QUARTER))
    assert size(Allocations(machine, release).slice("newcomer")) == (16380, 26)
    assert containers().items() >= running.items()
    assert all(release.grants()[key] == grant for key, grant in grants.items())
    machine.kubectl("delete", "pod", "greedy", "--force")
    release.await_owners("whole", "newcomer")


def test_a_reboot_fails_the_pods_and_only_a_controller_replaces_its_own(machine, release,
                                                                        start_pods):
    """The kubelet judges them together with the daemon's own pod."""
    machine.create(deployment("served", 1, QUARTER))
    start_pods(pod("bare", QUARTER))
    first = machine.await_pod_of("served")
    machine.await_running(first)

    machine.reboot()

    def replaced():
        statuses = machine.pod_statuses()
        for name in ("bare", first):
            assert statuses[name].get("reason") == "UnexpectedAdmissionError"
        running = [name for name, status in statuses.items() if status["phase"] == "Running"]
        assert len(running) == 1
        return running[0]
    release.await_owners(eventually(replaced))


def test_a_claims_pod_returns_after_a_reboot(machine, release, start_pods):
    """It comes last, since it gives the cards to DRA."""
    release.apply(CHART_VALUES | {"simulate": {"profile": "mi210"}, "config": DRA})
    run_claims(machine, claiming_pod("claiming", request("amd-gpu")))
    before = machine.view("claiming")
    machine.shell(f"rm {REPORT_DIR}/claiming.main && sync")

    machine.reboot()

    after = machine.view("claiming")
    assert (after.device_ids, after.device_nodes) == (before.device_ids, before.device_nodes)
    release.await_owners("claiming")
