"""A container whose image is the host's files without NVIDIA's driver, set up as a CDI file says.

Its root is an overlay in memory, so nothing here writes to the host.
"""

import json
import os
import re
import stat
import subprocess
from pathlib import Path

PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
ID = f"accelslice-test-{os.getpid()}"
CAP_CGROUP = "cap-cgroup"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Container:
    def __init__(self, bundle, directories):
        """`directories` must be visible inside, even if the host has them on other mounts."""
        self.bundle = bundle
        self.root = bundle / "rootfs"
        self.env = {"PATH": PATH}
        run("mount", "-t", "tmpfs", "none", bundle)
        for name in "upper", "work", "rootfs":
            (bundle / name).mkdir()
        run("mount", "-t", "overlay", "none", self.root,
            "-o", f"lowerdir=/,upperdir={bundle}/upper,workdir={bundle}/work")
        run("mount", "-t", "tmpfs", "none", self.root / "dev")
        for path in "/proc", "/sys", "/dev/shm", "/dev/null", "/dev/zero", "/dev/urandom":
            self._bind(path, path)
        for path in (Path(directory).resolve() for directory in directories):
            if not any(self._inside(path).glob("*")):
                self._bind(path, path)
        self._remove_driver()

    def remove(self):
        run("umount", "--lazy", self.bundle)

    def apply(self, spec):
        edits = spec["containerEdits"]
        self.env.update(variable.split("=", 1) for variable in edits["env"])
        for node in edits["deviceNodes"]:
            number = (os.makedev(node["major"], node.get("minor", 0)) if "major" in node
                      else os.stat(node["hostPath"]).st_rdev)
            os.mknod(self._inside(node["path"]), stat.S_IFCHR, number)
            os.chmod(self._inside(node["path"]), 0o666)
        # A runtime runs them where the container's mounts cannot be seen.
        mounts = [{"destination": mount["containerPath"], "source": mount["hostPath"]}
                  for mount in edits["mounts"]]
        (self.bundle / "config.json").write_text(json.dumps(
            {"root": {"path": "rootfs"}, "mounts": mounts,
             "hooks": {"createRuntime": edits["hooks"]}}))
        for hook in edits["hooks"]:
            if hook["args"][0] != CAP_CGROUP:  # This container has no cgroup of its own.
                self.run_hook(hook, os.getpid())
        for mount in edits["mounts"]:
            self._bind(mount["hostPath"], mount["containerPath"], mount["options"])
        # With no device cgroup, NVIDIA's libraries could make and open the other cards' nodes.
        run("mount", "-o", "remount,ro", self.root / "dev")

    def run_hook(self, hook, pid):
        run(*hook["args"], executable=hook["path"], env={},
            input=json.dumps({"id": ID, "bundle": str(self.bundle), "pid": pid}))

    def command(self, *words):
        """The command line that runs `words` inside."""
        variables = [f"{name}={value}" for name, value in self.env.items()]
        return ["chroot", self.root, "/usr/bin/env", "-i", *variables, *words]

    def cached_libraries(self):
        return re.findall(r"=> (\S+)", run(*self.command("ldconfig", "-p")))

    def _inside(self, path):
        """Makes the parent directory, and follows no link out of the root."""
        target = self.root / Path(path).relative_to("/")
        assert target.parent.resolve().is_relative_to(self.root), f"{path} leads out of the image"
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_symlink():
            target.unlink()
        return target

    def _bind(self, source, path, options=("rbind",)):
        target = self._inside(path)
        if Path(source).is_dir():
            target.mkdir(exist_ok=True)
        elif not target.exists():
            target.touch()
        run("mount", "-o", ",".join(options), source, target)

    def _remove_driver(self):
        for library in self.cached_libraries():
            if re.search(r"/lib(cuda\.so|nvidia-)", library):
                self._inside(Path(library).resolve()).unlink(missing_ok=True)
        run(*self.command("ldconfig"))
        assert not [path for path in self.cached_libraries() if "libcuda.so" in path]
