"""The cluster of vm-node, whose node is a virtual machine."""

import contextlib
import json
from pathlib import Path

from cluster import NODE, Cluster
from commands import run
from pods import REPORT_DIR, View
from waiting import eventually

VM_NODE = Path(__file__).parents[1] / "vm-node"


class Machine(Cluster):
    """systemd runs the node's programs, so `without` and `kubelet_setting` are not for it."""

    def up(self, *paths):
        """The node gets those files, and the images among them."""
        run(VM_NODE, "up", self.directory, *paths)

    def down(self):
        """Leaves the journal of all boots among the logs."""
        try:
            with contextlib.suppress(AssertionError):
                (self.directory / "log/journal.log").write_text(
                    self.shell("journalctl --output=short-precise"))
        finally:
            run(VM_NODE, "down", self.directory)

    def on_node(self, *command):
        where = "control" if command[0] in ("kubectl", "helm") else "exec"
        return [VM_NODE, where, self.directory, *command]

    def shell(self, script, stdin=""):
        return run(*self.on_node("sh", "-ec", script), stdin=stdin)

    def write(self, path, text):
        self.shell(f"install -D -m 644 /dev/stdin {path}", stdin=text)

    def fetch_status(self, address):
        """Starting `accelslice status` at each poll would take much of the emulated processor."""
        return json.loads(run(VM_NODE, "exec", self.directory, "busybox", "wget", "-qO-",
                              f"http://{address}:9410/v1/status"))

    def reboot(self, power_cut=False):
        """Returns once the machine takes commands, which is before its kubelet has reported."""
        run(VM_NODE, "crash" if power_cut else "reboot", self.directory)

    def has_reported_this_boot(self):
        reported = self.get("node", NODE)["status"]["nodeInfo"]["bootID"]
        return reported == self.shell("cat /proc/sys/kernel/random/boot_id").strip()

    def await_node(self):
        def reported():
            assert self.has_reported_this_boot()
        eventually(reported)

    def assert_not_failed(self, *pod_names):
        """It is no AssertionError, so that `eventually` gives up."""
        statuses = self.pod_statuses()
        for name in pod_names:
            if statuses[name]["phase"] == "Failed":
                raise RuntimeError(f"pod {name} failed: {statuses[name].get('message')}")

    def view(self, pod_name, container="main"):
        """Waits for the container to start in this boot, and returns what it saw."""
        def reported():
            self.assert_not_failed(pod_name)
            return View.parse(self.shell(f"cat {REPORT_DIR}/{pod_name}.{container}"))
        return eventually(reported)

    def assert_no_cdi_file(self):
        assert self.shell("ls -A /run/cdi") == ""
