"""The real daemon on this host's cards, under the stand-in kubelet, and one pod with a slice."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from container import Container, run
from programs import SLICE_MIB, Program, ask_smi

HERE = Path(__file__).parent
BIN_DIR = Path(os.environ.get("ACCELSLICE_BIN_DIR", HERE.parents[1] / "build/bin")).resolve()


@pytest.fixture(scope="session")
def directory():
    # Not pytest's own, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="accelslice-") as name:
        path = Path(name).resolve()
        (path / "config.yaml").write_text("version: 1\nbackends: {nvidia: {enabled: true}}\n")
        yield path


@pytest.fixture(scope="session")
def flags(directory):
    return [f"--config={directory}/config.yaml", f"--state-dir={directory}/state",
            f"--cgroup-root={directory}/cgroup", f"--cdi-dir={directory}/cdi",
            f"--device-plugin-dir={directory}/plugins", "--listen=127.0.0.1:0",
            f"--pod-resources-socket={directory}/pod-resources/kubelet.sock"]


@pytest.fixture(scope="session")
def accelslice(flags):
    """Runs a command, and returns its JSON."""
    return lambda name: json.loads(run(BIN_DIR / "accelslice", name, "--output=json", *flags))


@pytest.fixture(scope="session")
def spec(directory, flags):
    """The pod's CDI file."""
    for mig, free in ask_smi("mig.mode.current,memory.free"):
        if mig == "Enabled":
            pytest.skip("a card is in MIG mode, where a slice would change it")
        if not free.isdigit() or int(free) < 2 * SLICE_MIB:
            pytest.skip(f"each card must have {2 * SLICE_MIB} MiB free")
    with Program(BIN_DIR / "run-pod", directory, "nvidia.com/gpu-memory-gib",
                 str(SLICE_MIB // 1024)) as kubelet:
        assert kubelet.read() == ["serving"]
        with Program(BIN_DIR / "accelslice", "serve", *flags):
            assert kubelet.read() == ["running"]
            [path] = (directory / "cdi").glob("*.json")
            yield json.loads(path.read_text())


@pytest.fixture(scope="session")
def toolkit():
    nvcc = shutil.which("nvcc") or pytest.skip("nvcc is not on the PATH")
    return Path(nvcc).resolve().parents[1]


@pytest.fixture(scope="session")
def workloads(directory, toolkit):
    """A directory with the workload, built with each kind of runtime and named for it."""
    path = directory / "workloads"
    path.mkdir()
    builds = [subprocess.Popen(["nvcc", "-std=c++17", "-arch=native", f"-cudart={kind}",
                                f"-Xlinker=-rpath={toolkit}/lib64", HERE / "workload.cu",
                                "-o", path / kind]) for kind in ("static", "shared")]
    assert [build.wait() for build in builds] == [0, 0]
    return path


@pytest.fixture(scope="session")
def container(directory, spec, toolkit, workloads):
    (directory / "bundle").mkdir()
    made = Container(directory / "bundle", [workloads, toolkit, sys.prefix, sys.base_prefix])
    try:
        made.apply(spec)
        yield made
    finally:
        made.remove()


@pytest.fixture
def start(container, workloads):
    """Starts a workload, which is killed when the test ends."""
    with contextlib.ExitStack() as programs:
        yield lambda kind="static": programs.enter_context(
            Program(*container.command(workloads / kind)))
