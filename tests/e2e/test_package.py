"""The Debian package works away from the checkout, started as its unit starts it."""

import json
import re
import shlex

import pytest

import plugin
from allocations import Allocations
from amd import GPU, size
from commands import run
from pods import pod
from waiting import eventually

CPACK_CONFIG = plugin.BIN_DIR.resolve().parent / "CPackConfig.cmake"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    if not CPACK_CONFIG.exists():
        pytest.skip("the binaries under test are not in a build directory")
    directory = tmp_path_factory.mktemp("package")
    run("cpack", "--config", CPACK_CONFIG, "-B", directory)
    [package] = directory.glob("accelslice_*.deb")
    run("dpkg", "-x", package, directory / "root")
    return directory / "root"


@pytest.fixture
def unit_flags(unpacked, monkeypatch):
    """Prepares the start as systemd would, with /etc, /run and the programs under `unpacked`."""
    unit = (unpacked / "usr/lib/systemd/system/accelslice.service").read_text()
    settings = dict(re.sub("/(etc|run)/", rf"{unpacked}/\1/", line).split("=", 1)
                    for line in unit.splitlines() if "=" in line)
    (unpacked / "etc" / settings["ConfigurationDirectory"]).mkdir(parents=True)
    run(*shlex.split(settings["ExecStartPre"].removeprefix("-")))
    program, command, *flags, from_environment = shlex.split(settings["ExecStart"])
    assert (command, from_environment) == ("serve", "$ACCELSLICE_FLAGS")
    monkeypatch.setattr(plugin, "ACCELSLICE", unpacked / "usr/bin" / program)
    monkeypatch.setattr(plugin, "SIMULATOR", unpacked / "usr/bin/accelslice-sim")
    return flags


def test_the_package_holds_the_kubectl_plugin(unpacked):
    plugin_link = unpacked / "usr/bin/kubectl-accelslice"

    assert plugin_link.resolve() == unpacked.resolve() / "usr/bin/accelslice"
    assert "kubectl" in run(plugin_link, "--help")


def test_the_package_runs_a_sliced_pod_labels_the_node_and_passes_its_doctor(
        cluster, unit_flags, start_daemon):
    daemon = start_daemon("mi210", flags=unit_flags)
    features = daemon.host_root / "etc/kubernetes/node-feature-discovery/features.d"
    features.mkdir(parents=True)

    cluster.run_pods(pod("quarter", GPU.amounts(memory_gib=16, core_percent=25)))
    assert size(Allocations(cluster, daemon).slice("quarter")) == (16380, 26)

    def labelled():
        assert (features / "accelslice").exists()
    eventually(labelled)
    labels = (features / "accelslice").read_text().split()
    assert "amd.com.feature.node.kubernetes.io/gpu.memory-gib=64" in labels
    # The API server judges whether they are valid.
    cluster.kubectl("label", "nodes", "--all", "--dry-run=server", *labels)

    report = run(*cluster.on_node(plugin.ACCELSLICE, "doctor", "--output=json", *unit_flags))
    results = {(each["check"], each["result"]) for each in json.loads(report)["findings"]}
    # The simulated host has no container runtime's configuration.
    assert results == {("config", "ok"), ("drivers", "ok"), ("kubelet", "ok"), ("cgroups", "ok"),
                       ("cdi", "unknown"), ("permissions", "ok"), ("rivals", "ok"), ("state", "ok")}
