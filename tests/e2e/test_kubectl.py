"""`kubectl accelslice` through the real kubectl, with just the rights that the docs give."""

import json
import os
import re
import signal

import pytest
import yaml

from amd import GPU
from chart import ROOT, Release
from claims import DRA, claiming_pod, request, run_claims
from cluster import NODE
from commands import run
from kubectl_plugin import KubectlPlugin
from plugin import ACCELSLICE
from pods import deployment, pinned, pod
from waiting import TIMEOUT_SECONDS, eventually

CORDON = "accelslice.io/cordon"
QUARTER = GPU.amounts(memory_gib=16, core_percent=25)
BUDGET = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"},
          "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}}


@pytest.fixture(scope="module")
def roles(cluster):
    manual = (ROOT / "docs/kubectl.md").read_text()
    (text,) = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    objects = list(yaml.safe_load_all(text))
    for role, group in [("viewer", "viewers"), ("viewer", "operators"), ("operator", "operators")]:
        objects.append(binding("ClusterRole", f"accelslice-{role}", group))
    objects += [binding("Role", "accelslice-status", group) for group in ("viewers", "operators")]
    objects.append(binding("ClusterRole", "accelslice-viewer", "listers"))
    cluster.create(*objects)
    yield
    cluster.kubectl("delete", "--filename=-", stdin=yaml.safe_dump_all(objects))


def binding(kind, role, group):
    namespace = {"namespace": "kube-system"} if kind == "Role" else {}
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": f"{kind}Binding",
            "metadata": {"name": f"{role}-{group}"} | namespace,
            "roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "Group", "name": group}]}


def member_of(cluster, group):
    return KubectlPlugin(cluster, "--as=kim", "--as-group", group)


def our_annotations(cluster):
    annotations = cluster.get("node", NODE)["metadata"].get("annotations", {})
    return {key: value for key, value in annotations.items() if key.startswith("accelslice.io/")}


def await_why(plugin, name, *phrases):
    def explained():
        text = plugin.run("why", name)
        assert all(phrase in text for phrase in phrases), text
    eventually(explained)


def await_line(process, phrase):
    assert any(phrase in line for line in process.stdout), process.stderr.read()


def impostor():
    """A tenant's pod with the daemon's label and port, first in any list."""
    manifest = pod("a-tenant", {})
    manifest["metadata"]["labels"] = {"app.kubernetes.io/name": "accelslice"}
    manifest["spec"]["containers"][0] |= {
        "ports": [{"name": "http", "containerPort": 9410}],
        "command": ["sh", "-c", 'mkdir /v1; echo "$0" >/v1/status; exec httpd -f -p 9410 -h /',
                    json.dumps({"scheduler": "default", "devices": [{"id": "false"}]})]}
    return manifest


@pytest.fixture(autouse=True)
def no_annotations_stay(cluster):
    yield
    cluster.kubectl("annotate", "node", NODE, f"{CORDON}-", f"{CORDON}-reasons-")


class TestUnderTheChart:
    @pytest.fixture(scope="class")
    def release(self, cluster, roles):
        release = Release(cluster)
        release.import_image()
        try:
            release.apply({"simulate": {"profile": "mixed"}})
            cluster.await_allocatable(GPU.amounts(whole=2, memory_gib=128))
            yield release
        finally:
            cluster.clear()
            release.uninstall()

    @pytest.fixture(autouse=True)
    def no_pods_stay(self, cluster, release):
        yield
        cluster.clear()
        release.await_owners()

    def test_a_viewer_sees_devices_holders_and_why_pods_wait(self, cluster, release):
        viewer = member_of(cluster, "viewers")
        cluster.run_pods(impostor(), *(pod(name, GPU.amounts(memory_gib=40)) for name in "ab"))
        cluster.create(pod("bound", GPU.amounts(memory_gib=24, core_percent=50)),
                       pod("large", GPU.amounts(memory_gib=60)),
                       pinned(pod("refused", GPU.amounts(whole=3)), NODE))
        await_why(viewer, "bound", f"waits on {NODE} for room", "The daemon says: no device has")
        await_why(viewer, "pod/large", "is not scheduled", "Insufficient amd.com/gpu-memory-gib",
                  "no device is free whole", "the most room on one device is 24 GiB")
        await_why(viewer, "refused", "failed at admission", "amd.com/gpu")
        await_why(viewer, "a", "does not wait", "Container main has hip-")

        grants = release.grants()
        assert {(row["POD"], row["DEVICE"], row["GRANTED"]) for row in viewer.table("holders")} == {
            (f"default/{name}", device, f"{grant['memoryMib']} MiB, {grant['corePercent']}%")
            for (name, _, device), grant in grants.items()}
        assert viewer.table("holders", "-n", "kube-system") == []
        rows = viewer.table("devices", "-l", f"kubernetes.io/hostname in ({NODE})")
        assert [row["DEVICE"] for row in rows] == list(release.devices())
        assert {row["DEVICE"] for row in rows if row["HOLDERS"] == "1"} == {
            device for _, _, device in grants}
        assert viewer.table("devices", "-l", "no=such") == []
        assert [(row["WHOLE"], row["FOR SLICES"]) for row in viewer.table("free", NODE)
                if row["RESOURCE"] == GPU.name] == [("0/2", "48 GiB")]
        listing = json.loads(viewer.run("devices", "-ojson", "--daemon-namespace=kube-system"))
        (node,) = listing["nodes"]
        assert (node["name"], len(node["status"]["devices"])) == (NODE, 12)
        assert "default/a main" in viewer.run("status", NODE)

        device = rows[0]["DEVICE"]
        assert 'cannot patch resource "nodes"' in viewer.refusal("cordon", NODE, device)
        assert 'cannot get resource "pods/proxy"' in member_of(cluster, "listers").refusal("free")
        assert 'cannot list resource "pods"' in member_of(cluster, "others").refusal("devices")
        assert 'nodes "node2" not found' in viewer.refusal("devices", "node2")
        assert "nowhere" in viewer.refusal("devices", "--context=nowhere")
        assert "30s" in viewer.refusal("drain", NODE, device, "--timeout=soon", exit_status=2)

    def test_an_operator_drains_a_device_within_its_budgets(self, cluster, release, tmp_path):
        operator = member_of(cluster, "operators")
        cluster.create(deployment("web", 1, QUARTER), BUDGET)
        web = cluster.await_pod_of("web")
        cluster.run_pods(pod("bare", QUARTER))
        cluster.await_running(web)
        (device,) = {device for _, _, device in release.grants()}
        address = release.devices()[device]["pciAddress"]

        with pytest.raises(AssertionError, match="pods/eviction.*use `kubectl accelslice drain"):
            release.kubectl("exec", release.pod(), "--container=accelslice", "--", "accelslice",
                            "drain", device)
        assert "no device of this node" in operator.refusal("drain", NODE, "hip-typo")
        assert not release.devices()[device]["cordoned"]
        assert "replace default/bare; --force" in operator.refusal("drain", NODE, address,
                                                                   "--reason=fan")
        assert release.devices()[device]["cordonReason"] == "fan"
        assert "timed out" in operator.refusal("drain", NODE, address, "--force", "--timeout=1s")

        kill_midway(operator, address, tmp_path)

        drain = operator.start("drain", NODE, address, "--force")
        await_line(drain, "disruption budget")
        cluster.kubectl("delete", "poddisruptionbudget", "web")
        await_line(drain, f"evicted default/{web}")
        assert drain.wait(TIMEOUT_SECONDS) == 0
        assert release.devices()[device]["grants"] == []
        cluster.await_running(cluster.await_pod_of("web"))

        assert operator.run("uncordon", NODE, device) == f"{device} is not cordoned\n"
        assert our_annotations(cluster) == {}


def kill_midway(plugin, device, directory):
    """Kills a waiting drain alone, and checks that it leaves neither its kubectl nor a file."""
    drain = plugin.start("drain", NODE, device, "--force", TMPDIR=str(directory))
    await_line(drain, "waiting")
    proxy, parent = map(int, run("ps", "-o", "pid=,ppid=", run(
        "pgrep", f"--session={drain.pid}", "--full", "^kubectl proxy").strip()).split())
    os.kill(parent, signal.SIGKILL)
    drain.wait(TIMEOUT_SECONDS)

    def ended():
        assert not os.path.exists(f"/proc/{proxy}/fd/0")
    eventually(ended)
    assert list(directory.iterdir()) == []


def test_a_host_services_node_is_maintained_too(cluster, start_daemon, device_classes):
    daemon = start_daemon("mi210", [*cluster.api_flags, "--listen=:9410"], DRA, cards=2)
    plugin = KubectlPlugin(cluster)
    run_claims(cluster, claiming_pod("claimer", request("amd-gpu")))
    cluster.create(*claiming_pod("two", request("amd-gpu", count=2)))
    await_why(plugin, "two", "cannot allocate all claims",
              f"amd.com/gpu through DRA: the most free whole devices are 1 on {NODE}")
    cluster.delete("two")
    (holder,) = plugin.table("holders")
    device = holder["DEVICE"]
    assert holder["POD"].startswith("default/claimer (claim claimer-")

    drained = run(*cluster.on_node(ACCELSLICE, "drain", device, "--force", *cluster.api_flags,
                                   f"--state-dir={daemon.state_dir}"))
    assert "evicted default/claimer" in drained
    assert daemon.grants() == {}
    assert "stays cordoned by a command" in plugin.refusal("uncordon", NODE, device)

    assert "is not missing" in plugin.refusal("dismiss", NODE, device)
    daemon.inject("remove", daemon.devices()[device])
    daemon.stop()
    (row,) = plugin.table("devices")
    assert re.match("unreachable: .*connection refused", row["REASON"])
    assert "cannot be reached to confirm" in plugin.run("cordon", NODE, device)
    assert our_annotations(cluster) == {CORDON: device}

    daemon.start()
    health = {row["DEVICE"]: row["HEALTH"] for row in plugin.table("devices")}
    assert "missing,cordoned" in health[device]
    assert plugin.run("dismiss", NODE, device) == f"{device} is dismissed\n"
    assert device not in daemon.devices()
    assert our_annotations(cluster) == {}
