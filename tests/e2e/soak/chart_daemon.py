"""The daemon as the chart runs it, with the default values, over simulated hardware."""

import json
from pathlib import Path

from chart import Release
from commands import run
from plugin import ACCELSLICE, StatusReader


class ChartDaemon(StatusReader):
    def __init__(self, cluster, directory, profile):
        self._cluster = cluster
        self._directory = directory
        self._profile = profile
        self._release = Release(cluster)
        self._revision = 0
        self.host_root = cluster.path(f"/var/lib/accelslice-sim/{profile}")
        self.state_dir = cluster.path("/var/lib/accelslice")

    def start(self):
        self._release.import_image()
        self.upgrade()

    def upgrade(self):
        """Returns once a new pod has replaced the old one."""
        self._revision += 1
        self._release.apply({"simulate": {"profile": self._profile},
                             "podAnnotations": {"revision": str(self._revision)}})
        # The kubelet deletes a pod's log with the pod.
        for log in self._cluster.directory.glob(
                f"host/var/log/pods/kube-system_{self._release.pod()}_*/accelslice/*"):
            Path(self._directory, f"daemon-{self._revision}.{log.name}").hardlink_to(log)

    def status(self):
        """Needs neither the kubelet nor the API server."""
        return json.loads(run(ACCELSLICE, "status", "--output=json",
                              f"--state-dir={self.state_dir}"))
