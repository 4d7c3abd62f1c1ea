"""Pods that can run the workload over the stand-in runtimes."""

from pathlib import Path

from plugin import BIN_DIR
from pods import pod
from waiting import eventually

BUILD_DIR = BIN_DIR.resolve().parent
# The test image is a static busybox, so a pod borrows the node's glibc.
BORROWED = {"/usr": "/usr", "/lib": "/lib", "/runtimes": BUILD_DIR / "tests/runtimes"}
if Path("/lib64").exists():
    BORROWED["/lib64"] = "/lib64"


def runtime_pod(name, limits, borrowed=BORROWED):
    manifest = pod(name, limits)
    container = manifest["spec"]["containers"][0]
    for index, (inside, outside) in enumerate(borrowed.items()):
        volume = {"name": f"v{index}"}
        manifest["spec"]["volumes"].append(volume | {"hostPath": {"path": str(outside)}})
        container["volumeMounts"].append(volume | {"mountPath": inside, "readOnly": True})
    container["securityContext"] = {"readOnlyRootFilesystem": True}
    return manifest


def inside(cluster, pod_name, script):
    return cluster.kubectl("exec", pod_name, "--", "/bin/sh", "-c", script)


def await_output(cluster, pod_name, lines):
    def printed():
        assert inside(cluster, pod_name, "cat /dev/shm/output").splitlines() == lines
    eventually(printed)
