"""Running pods and their grants outlive the kubelet, the API server and the daemon."""

import signal

import pytest

from allocations import Allocations
from amd import GPU, assert_no_compute_unit_twice
from pods import init_container, pod
from waiting import eventually, throughout

QUARTER = GPU.amounts(memory_gib=16, core_percent=25)
CARD = GPU.amounts(whole=1)


class RunningPods:
    """Running pods of each kind, and what they had before any disturbance."""

    def __init__(self, cluster, daemon):
        self._cluster = cluster
        self._daemon = daemon
        # First, since the kubelet could give it a card that goes to a slice at the same moment.
        cluster.run_pods(pod("whole-after-init", CARD, init=[init_container("init", CARD)]))
        cluster.run_pods(pod("slice", QUARTER),
                         pod("slice-after-init", QUARTER, init=[init_container("init", QUARTER)]))
        self._containers = self._read_containers()
        self._grants = daemon.grants()
        assert len(self._containers) == len(self._grants) == 5

    def assert_grants_kept(self):
        assert self._daemon.grants() == self._grants

    def assert_undisturbed(self, newcomer):
        """Runs a new pod from start to release first. By then the kubelet has judged the older pods
        and the daemon has looked for grants to end, so any harm would show."""
        self._cluster.run_pods(pod(newcomer, QUARTER))
        allocations = Allocations(self._cluster, self._daemon)
        sliced = "slice", "slice-after-init", newcomer
        assert_no_compute_unit_twice(map(allocations.slice, sliced))
        self._cluster.delete(newcomer)
        self._daemon.await_owners("slice", "slice-after-init", "whole-after-init")

        self.assert_grants_kept()
        assert self._read_containers(leaving=newcomer) == self._containers

    def _read_containers(self, leaving=None):
        """(pod, container) to the runtime's id and the state."""
        containers = {}
        for name, status in self._cluster.pod_statuses().items():
            if name == leaving:
                continue
            assert status["phase"] == "Running", (name, status.get("message"))
            for each in status.get("initContainerStatuses", []) + status["containerStatuses"]:
                assert each["restartCount"] == 0, name
                containers[name, each["name"]] = each["containerID"], each["state"]
        return containers


@pytest.fixture
def daemon(cluster, start_daemon):
    return start_daemon("mi210", cluster.api_flags)


@pytest.fixture
def running_pods(cluster, daemon):
    return RunningPods(cluster, daemon)


def restart_kubelet(cluster, daemon):
    with cluster.without("kubelet"):
        daemon.await_ready(False)
    daemon.await_ready()


def test_pods_survive_kubelet_restarts(cluster, daemon, running_pods):
    for restart in range(3):
        restart_kubelet(cluster, daemon)
        running_pods.assert_undisturbed(f"newcomer-{restart}")


def test_a_restarted_kubelet_is_never_given_a_socket_that_it_has_deleted(cluster, start_daemon):
    # The more sockets it has to delete, the likelier the daemon is to see only some of them gone.
    daemon = start_daemon("mixed")
    log = cluster.directory / "log/kubelet.log"
    earlier = len(log.read_text())
    for _ in range(12):
        restart_kubelet(cluster, daemon)

    lines = log.read_text()[earlier:].splitlines()
    assert any("Got registration request" in line for line in lines)
    assert not [line for line in lines if "accelslice-" in line and "no such file" in line]


def test_pods_survive_an_api_outage_across_a_kubelet_restart(cluster, daemon, running_pods):
    with cluster.without("kube-apiserver"):
        restart_kubelet(cluster, daemon)
        # The kubelet now knows of no pod. The daemon looks for grants to end every second.
        throughout(4, running_pods.assert_grants_kept)
    eventually(lambda: cluster.kubectl("get", "--raw=/readyz"))

    running_pods.assert_undisturbed("newcomer")


def test_pods_survive_kill_9_of_the_daemon(daemon, running_pods):
    daemon.stop(signal.SIGKILL)
    daemon.start()

    running_pods.assert_grants_kept()
    running_pods.assert_undisturbed("newcomer")
