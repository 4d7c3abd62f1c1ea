"""A release of the image that `make image` built, from its install to its removal."""

import json
import re
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from allocations import Allocations
from amd import GPU
from chart import CHART, ROOT, SIMULATED, temporary_release
from cluster import NODE
from commands import run
from history import History
from pods import Resource, init_container, job, pod
from waiting import eventually

NPU = Resource("huawei.com/Ascend910")
SLICES = {"amd": GPU.amounts(memory_gib=16, core_percent=25),
          "ascend": NPU.amounts(memory_gib=10),
          "hygon": Resource("hygon.com/dcu").amounts(memory_gib=16, core_percent=25),
          "intel": Resource("gpu.intel.com/i915").amounts(memory_gib=4)}

# Lists the Ascend chips of a simulated host that has the pod's own /host/etc and /host/proc, and
# its driver where only the node's /etc/ascend_install.info can tell.
LIST_CHIPS = """
cd /run
if [ ! -e host ]; then
  accelslice-sim create 910b3 host >/dev/null
  mkdir -p host/opt host/proc
  mv host/usr/local/Ascend host/opt/
  rm -r host/usr/local/dcmi host/etc
  cp -a /host/etc host/
fi
unshare --mount sh -ec 'mount --rbind /host/proc host/proc; mount --rbind host /host
  accelslice devices --output=json'
"""


@pytest.fixture(scope="module")
def release(cluster, default_status_period):
    with temporary_release(cluster) as release:
        yield release


@pytest.fixture
def write_on_node(cluster, tmp_path):
    """Replaces a file under /etc or /var/lib. The machine's own /etc stays as it is."""
    def write(path, text):
        run(*cluster.on_node("sh", "-ec", 'mkdir -p "${0%/*}"; cat >"$0.new"; mv "$0.new" "$0"',
                             path), stdin=text)
    layers = [tmp_path / "upper", tmp_path / "work"]
    for layer in layers:
        layer.mkdir()
    run(*cluster.on_node("mount", "--types=overlay", "overlay", "/etc", "--options",
                         "lowerdir=/etc,upperdir={},workdir={}".format(*layers)))
    yield write
    run(*cluster.on_node("umount", "--lazy", "/etc"))


def containers(cluster):
    return {name: [(each["containerID"], each["state"]) for each in status["containerStatuses"]]
            for name, status in cluster.pod_statuses().items()}


def test_the_default_values_run_on_the_nodes_own_root(release):
    notes = release.apply({})

    status = release.status()
    assert status["ready"]
    assert status["problems"] == []
    assert re.search("(?s)Port 9410.*EVERY POD.*--set networkPolicy.enabled=true", notes)


def test_the_pod_has_the_vendors_files_as_they_come_and_no_keys(release, write_on_node):
    def chips():
        devices = json.loads(release.exec("sh", "-ec", LIST_CHIPS))["devices"]
        return [each for each in devices if each["health"] == "healthy"]
    release.apply({})
    assert not chips()

    write_on_node("/etc/ascend_install.info", "Driver_Install_Path_Param=/opt/Ascend")
    write_on_node("/etc/containerd/config.toml", "version = 3")
    for directory in ["/etc/kubernetes/pki", "/var/lib/kubelet/pki", "/var/lib/kubelet/canaries",
                      "/var/lib/rancher/k3s/agent"]:
        write_on_node(f"{directory}/canary.key", "secret")

    assert len(chips()) == 8
    findings = json.loads(release.exec("accelslice", "doctor", "--output=json"))["findings"]
    assert [each["result"] for each in findings if each["check"] == "cdi"] == ["ok"]
    found = release.exec("sh", "-c", "find -L /host/etc /host/var /var/lib/kubelet || true")
    assert "/host/etc/ascend_install.info" in found and "canary" not in found
    mounts = [line.split()[1] for line in release.exec("cat", "/proc/mounts").splitlines()]
    assert not [each for each in mounts if each.startswith(("/host/etc", "/host/var"))]


def test_the_image_links_every_path_of_etc_and_var_that_a_backend_names():
    linked = (ROOT / "deploy/image/host-paths").read_text().splitlines()
    # The hook and the limiter run in the workload's container.
    sources = [path for path in ROOT.glob("backends/*/*")
               if path.parent.name not in ("hook", "limiter")]
    named = {name for path in sources
             for name in re.findall(r'"(/(?:etc|var)/[^"]*)"', path.read_text())}

    assert "/etc/vdev" in named
    assert not [name for name in named if not any(
        f"{name}/".startswith(f"{link}/") for link in linked if link.startswith("/"))]


def test_an_upgrade_disturbs_no_running_pod_and_fails_no_new_one(cluster, release):
    release.apply(SIMULATED)
    cluster.run_pods(*(pod(name, limits) for name, limits in SLICES.items()))
    allocations = Allocations(cluster, release)
    for name in SLICES:
        allocations.slice(name, own_nodes=name in ("ascend", "intel"))
    daemon, running, grants = release.pod(), containers(cluster), release.grants()
    history, jobs = History(cluster), []

    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(release.apply, SIMULATED | {"extraArgs": ["--log-format=json"]})
        while wait([upgrade], timeout=0.3).not_done:
            jobs.append(f"job-{len(jobs)}")
            cluster.create(job(jobs[-1], {}, containers=[
                init_container("main", GPU.amounts(memory_gib=1))]))
    upgrade.result()

    history.await_census({(name, "Running"): 1 for name in SLICES}
                         | {(name, "Succeeded"): 1 for name in jobs})
    assert release.pod() != daemon
    assert containers(cluster).items() >= running.items()
    release.await_owners(*SLICES)
    assert release.grants() == grants
    cluster.clear()
    release.await_owners()


def test_a_new_configuration_reaches_the_same_pod(release):
    release.apply(SIMULATED)
    daemon = release.pod()

    release.apply(SIMULATED | {"config": {"evictAfter": "77s"}})
    # A change to the pod makes the kubelet refresh its volumes now, and not within a minute.
    release.kubectl("annotate", "pod", daemon, "refresh=now")

    def reloaded():
        assert "77s" in release.status()["config"]
    eventually(reloaded)
    assert release.pod() == daemon


def test_uninstalling_warns_until_the_node_has_been_cleaned(cluster, release):
    def left_over():
        return run(*cluster.on_node(
            "find", "/var/lib/accelslice", "/run/cdi", "/var/lib/accelslice-sim/mixed/dev",
            "-mindepth", "1", "-maxdepth", "1", "(", "-name", "vdavinci*", "-o",
            "!", "-path", "*/dev/*", ")")).split()
    release.apply(SIMULATED)
    cluster.run_pods(pod("ascend", SLICES["ascend"]))

    assert "the nodes have not been cleaned" in release.uninstall()
    assert any("vdavinci" in path for path in left_over())

    release.helm("install", "accelslice", CHART, "--values=-",
                 stdin=json.dumps(SIMULATED | {"cleanup": {"enabled": True}}))

    def waiting():
        assert "still hold devices: default/ascend" in release.kubectl("logs", release.pod())
    eventually(waiting)
    assert "not been cleaned" in run(*cluster.on_node(
        "sh", "-c", "kubectl -n kube-system delete daemonset accelslice --dry-run=server 2>&1"))
    cluster.clear()
    release.await_rollout()
    assert left_over() == []
    assert "not been cleaned" not in release.uninstall()

    (script,) = re.findall(r"(?s)```sh\n(for node.*?)```", (ROOT / "docs/removal.md").read_text())
    # The kubelet would take five minutes to do this to one of the daemon's resources.
    cluster.kubectl("patch", "node", NODE, "--subresource=status",
                    "--patch", json.dumps({"status": {"capacity": {"example.com/gone": "0"}}}))
    run(*cluster.on_node("sh", "-ec", script))
    status = cluster.get("node", NODE)["status"]
    assert "cpu" in status["capacity"] and "example.com/gone" not in status["capacity"]
    conditions = {each["type"] for each in status["conditions"]}
    assert "Ready" in conditions and "AccelsliceDevicesHealthy" not in conditions
