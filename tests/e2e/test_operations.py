"""Cordoning a card, losing one, and replacing a vendor's plugin, while pods run."""

import contextlib
import subprocess

from amd import GPU, IDLE_MI210_NODE
from commands import run
from plugin import BIN_DIR
from pods import REPORT_DIR, pod
from waiting import TIMEOUT_SECONDS, eventually

CARD = GPU.amounts(whole=1)
QUARTER = GPU.amounts(memory_gib=16, core_percent=25)


@contextlib.contextmanager
def vendor_plugin(cluster, pid_file, device_id):
    command = cluster.on_node("sh", "-c", 'echo $$ >"$0" && exec "$@"', pid_file,
                              BIN_DIR.resolve() / "canned-plugin",
                              "/var/lib/kubelet/device-plugins", GPU.name, device_id)
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    try:
        cluster.await_allocatable(CARD)
        yield
    finally:
        run(*cluster.on_node("kill", pid_file.read_text().strip()))
        process.wait(TIMEOUT_SECONDS)


def restartable_pod(name, limits):
    manifest = pod(name, limits)
    manifest["spec"]["containers"][0]["command"] = [
        "sh", "-c", f"until rm /reports/{name}.stop 2>/dev/null; do sleep 1; done"]
    return manifest


def end_container(cluster, name):
    run(*cluster.on_node("touch", f"{REPORT_DIR}/{name}.stop"))


def restart_container(cluster, name):
    end_container(cluster, name)

    def restarted():
        (status,) = cluster.pod_statuses()[name]["containerStatuses"]
        assert status["restartCount"] == 1 and "running" in status["state"], status
    eventually(restarted)


def device_of(daemon, name):
    (device_id,) = (device for pod_name, _, device in daemon.grants() if pod_name == name)
    return daemon.devices()[device_id]


def test_a_cordoned_card_keeps_its_pod_and_takes_no_other(cluster, start_daemon):
    daemon = start_daemon("mi210", cards=2)
    cluster.run_pods(restartable_pod("before", QUARTER))
    card = device_of(daemon, "before")
    daemon.command("cordon", card["pciAddress"], "--reason=fan is loud")
    cluster.await_allocatable(GPU.amounts(whole=1, memory_gib=80, core_percent=125))

    cluster.run_pods(pod("after", QUARTER))
    assert device_of(daemon, "after")["id"] != card["id"]
    restart_container(cluster, "before")
    assert device_of(daemon, "before")["cordonReason"] == "fan is loud"

    daemon.command("uncordon", card["id"])
    cluster.await_allocatable(GPU.amounts(whole=0, memory_gib=128, core_percent=200))


def test_no_container_restarts_on_nodes_that_another_card_has_taken_over(cluster, start_daemon):
    daemon = start_daemon("mi210", config={"probeInterval": "200ms"}, cards=2)
    cluster.run_pods(restartable_pod("whole", CARD))
    cluster.run_pods(restartable_pod("slice", QUARTER))
    lost = [device_of(daemon, name) for name in ("whole", "slice")]
    for card in lost:
        daemon.inject("remove", card)
    # Two other cards come up, under the lowest numbers.
    for address in daemon.spare_cards[:2]:
        daemon.inject("heal", {"pciAddress": address})

    def taken_over():
        nodes = {node for each in daemon.devices().values() if each["health"] == "healthy"
                 and each["pciAddress"] in daemon.spare_cards for node in each["deviceNodes"]}
        assert nodes >= {node for card in lost for node in card["deviceNodes"]}
    eventually(taken_over)

    for name in ("whole", "slice"):
        end_container(cluster, name)

    for name, card in zip(("whole", "slice"), lost):
        cluster.await_event(name, f"{card['id']} has vanished")
        (status,) = cluster.pod_statuses()[name]["containerStatuses"]
        assert status["restartCount"] == 0


def test_a_kubelet_with_a_topology_policy_survives_an_id_that_leads_to_no_card(
        cluster, start_daemon, tmp_path):
    with vendor_plugin(cluster, tmp_path / "pid", "mystery"):
        cluster.run_pods(pod("old", CARD))
    start_daemon("mi210", cards=1)
    cluster.await_allocatable(GPU.amounts(whole=0))
    with cluster.kubelet_setting("topologyManagerPolicy", "best-effort"):
        # The kubelet starts a new pod only after it has admitted the old ones again.
        cluster.run_pods(pod("new", {}))
        assert "panic" not in (cluster.directory / "log/kubelet.log").read_text()
        cluster.await_running("old")


def test_a_vendor_plugins_pod_keeps_its_card(cluster, start_daemon, tmp_path):
    address = "0000:63:00.0"
    with vendor_plugin(cluster, tmp_path / "pid", address):
        cluster.run_pods(restartable_pod("old", CARD))
    daemon = start_daemon("mi210")
    daemon.await_owners("old")
    assert device_of(daemon, "old")["pciAddress"] == address
    cluster.await_allocatable(GPU.amounts(whole=8, memory_gib=448, core_percent=700))

    cluster.run_pods(pod("rest", GPU.amounts(whole=7)))
    assert device_of(daemon, "old")["id"] not in cluster.view("rest").device_ids
    restart_container(cluster, "old")

    cluster.delete("old", "rest")
    daemon.await_owners()
    cluster.await_allocatable(IDLE_MI210_NODE)
