"""The containers that run and what they hold, read from the kernel and not from Kubernetes."""

import contextlib
import io
import os
import re
import select
import signal
import stat
from dataclasses import dataclass, field
from pathlib import Path

from amd import parse_cu_mask

# It ignores SIGTERM, so it holds its devices for the whole grace period of a deleted pod.
_SCRIPT = "trap 'exit 0' USR1; sleep inf & wait"
_FIRST_PROCESS = re.compile(r"^NSpid:.*\t1$", re.MULTILINE)


def manifest(pod_name, name, limits):
    return {"name": name, "image": "busybox:local", "resources": {"limits": limits},
            "command": ["sh", "-c", _SCRIPT, pod_name, name]}


@dataclass(eq=False)
class Container:
    pod: str
    name: str
    pod_uid: str
    device_ids: str  # As the daemon names them.
    device_numbers: set
    memory_mib: int  # 0 unless it has a slice.
    compute_units: set  # Empty unless a mask divides its card.
    handle: io.FileIO = field(repr=False)  # A pidfd of its first process.

    def __str__(self):
        return f"{self.pod}/{self.name}"

    def runs(self):
        return not select.select([self.handle], [], [], 0)[0]

    def tell_to_exit(self):
        """Is lost on a container that has only just started, so repeat it."""
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.handle.fileno(), signal.SIGUSR1)


class Containers:
    def __init__(self, cluster):
        groups = (cluster.directory / "cgroups").read_text().split()
        # Version 1 has one for each controller, and version 2 only one.
        group = next((each for each in groups if "/pids/" in each), groups[0])
        self._pods = Path(group, "kubepods/besteffort")
        self._running = {}  # By cgroup.

    def discover(self):
        """Returns the containers that have started since the last call."""
        started = {}
        for pod_group in self._pods.glob("pod*"):
            try:
                for group in pod_group.iterdir():
                    if group.is_dir() and group not in self._running and (found := _read(group)):
                        started[group] = found
            except OSError:
                pass  # A process or a cgroup has just ended.
        self._running |= started
        return list(started.values())

    def reap(self):
        """Returns the containers that have ended since the last call."""
        return [self._running.pop(group) for group, each in list(self._running.items())
                if not each.runs()]


def _read(group):
    """None for a sandbox, and for a container whose command has not begun."""
    for pid in (group / "cgroup.procs").read_text().split():
        process = Path("/proc", pid)
        command = (process / "cmdline").read_text().split("\0")
        if _SCRIPT not in command or not _FIRST_PROCESS.search((process / "status").read_text()):
            continue
        env = dict(each.split("=", 1) for each in (process / "environ").read_text().split("\0")
                   if each)
        nodes = [path.lstat() for path in process.glob("root/dev/**/*")]
        return Container(
            pod=command[3], name=command[4], pod_uid=group.parent.name.removeprefix("pod"),
            device_ids=env.get("ACCELSLICE_DEVICES"),
            device_numbers={node.st_rdev for node in nodes if stat.S_ISCHR(node.st_mode)},
            memory_mib=int(env.get("ACCELSLICE_MEMORY_MIB", 0)),
            compute_units=_compute_units(process, env), handle=io.FileIO(os.pidfd_open(int(pid))))
    return None


def _compute_units(process, env):
    if "HSA_CU_MASK" in env:
        return set(parse_cu_mask(env["HSA_CU_MASK"]))
    vdcu = process / "root/etc/vdev/docker/vdev0.conf"
    if not vdcu.exists():
        return set()
    masks = [int(line.split()[1], 16) for line in vdcu.read_text().splitlines()
             if line.startswith("cu_mask:")]
    return {64 * index + bit for index, mask in enumerate(masks) for bit in range(64)
            if mask >> bit & 1}
