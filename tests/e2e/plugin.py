"""The real daemon on the cluster's node, over simulated hardware."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from commands import run
from waiting import TIMEOUT_SECONDS, eventually

BIN_DIR = Path(os.environ.get("ACCELSLICE_BIN_DIR",
                              Path(__file__).resolve().parents[2] / "build/bin"))
ACCELSLICE = BIN_DIR.resolve() / "accelslice"
SIMULATOR = BIN_DIR.resolve() / "accelslice-sim"


class StatusReader:
    """Reads the `status()` of a subclass."""

    def devices(self):
        return {device["id"]: device for device in self.status()["devices"]}

    def grants(self):
        """(pod, container, device id) to grant."""
        return {(grant["pod"], grant["container"], device["id"]): grant
                for device in self.status()["devices"] for grant in device["grants"]}

    def await_ready(self, ready=True):
        def reached():
            status = self.status()
            assert status["ready"] == ready, status["resources"]
            return status
        return eventually(reached)

    def await_owners(self, *pod_names):
        """Waits until exactly these pods hold grants."""
        def reached():
            assert {pod for pod, _, _ in self.grants()} == set(pod_names)
        eventually(reached)


class Daemon(StatusReader):
    def __init__(self, cluster, directory, profile, flags=(), config=None, cards=None):
        """`profile` is the simulator's; `config` has the configuration's keys but `version`;
        `cards` is how many of the profile's cards to keep."""
        self._cluster = cluster
        self.host_root = directory / "host"
        self.state_dir = directory / "state"
        self._state_flag = f"--state-dir={self.state_dir}"
        self._pid_file = directory / "pid"
        self._flags = [f"--host-root={self.host_root}", self._state_flag, *flags]
        self._process = None
        self.log = directory / "daemon.log"
        addresses = run(SIMULATOR, "create", profile, self.host_root).split()
        self.spare_cards = addresses[cards:] if cards else []
        for address in self.spare_cards:
            run(SIMULATOR, "remove", self.host_root, address)
        self._config_file = directory / "config.yaml"
        if config:
            self.configure(config)

    def configure(self, config):
        """A running daemon follows the file only if it had one at its start."""
        self._config_file.write_text(json.dumps({"version": 1} | config))

    def start(self, program=None):
        """Returns once the scheduler can see all that the daemon advertises."""
        self.launch(program)
        resources = self.await_ready()["resources"]
        self._cluster.await_allocatable({each["name"]: each["allocatable"] for each in resources})

    def launch(self, program=None):
        # The node has process ids of its own, so the daemon's is taken there.
        self._pid_file.write_text("")
        config = [f"--config={self._config_file}"] if self._config_file.exists() else []
        command = self._cluster.on_node("sh", "-c", 'echo $$ >"$0" && exec "$@"', self._pid_file,
                                        program or ACCELSLICE, "serve", *self._flags, *config)
        with self.log.open("a") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log,
                                             stderr=log)

        def has_pid():
            assert self._pid_file.read_text()
        eventually(has_pid)

    def remove_hardware(self):
        """Also ends the simulated kernel, which runs for as long as the host root exists."""
        shutil.rmtree(self.host_root)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self._process.poll() is None:
            run(*self._cluster.on_node("kill", f"-{how.value}", self._pid_file.read_text().strip()))
        return self._process.wait(TIMEOUT_SECONDS)

    def inject(self, fault, device):
        run(SIMULATOR, fault, self.host_root, device["pciAddress"])

    def command(self, *arguments):
        return run(ACCELSLICE, *arguments, self._state_flag)

    def status(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"the daemon ended with status {self._process.returncode}")
        return json.loads(self.command("status", "--output=json"))
