"""One cluster serves the whole run; each test gets fresh hardware, a fresh daemon and no pods."""

import contextlib
import json
import signal

import pytest

pytest.register_assert_rewrite("allocations", "amd", "claims", "cluster", "hami", "history",
                               "plugin", "runtime_pods", "service_account")

from claims import FIRST_MINOR_WITH_SLICES, class_objects  # noqa: E402
from cluster import DEFAULT_STATUS_SECONDS, Cluster  # noqa: E402
from hami import Scheduler  # noqa: E402
from plugin import Daemon  # noqa: E402


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    # pytest tears down after an interrupt, but by default not after SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cluster = Cluster(tmp_path_factory.mktemp("node"))
    try:
        cluster.up()
        yield cluster
    finally:
        cluster.down()


@pytest.fixture(scope="module")
def default_status_period(cluster):
    """For one module, the kubelet reports the node's status as seldom as on a stock node."""
    with cluster.kubelet_setting("nodeStatusUpdateFrequency", f"{DEFAULT_STATUS_SECONDS}s"):
        yield


@pytest.fixture(scope="module")
def device_classes(cluster):
    """What the chart installs for claims, for a daemon that runs without the chart."""
    objects = class_objects()
    cluster.create(*objects)
    yield
    cluster.kubectl("delete", "--filename=-",
                    stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


@pytest.fixture(scope="session")
def dra_slices(cluster):
    if cluster.minor_version < FIRST_MINOR_WITH_SLICES:
        pytest.skip("claims have no amounts here; run make e2e KUBERNETES=1.37")


@pytest.fixture
def scheduler(cluster):
    scheduler = Scheduler(cluster)
    yield scheduler
    scheduler.forget_node()


@pytest.fixture
def start_daemon(cluster, tmp_path_factory):
    """A function with Daemon's arguments from `profile` on, which returns the running daemon."""
    with contextlib.ExitStack() as teardown:
        def start(profile, flags=(), config=None, cards=None):
            daemon = Daemon(cluster, tmp_path_factory.mktemp(profile), profile, flags, config,
                            cards)
            teardown.callback(daemon.remove_hardware)
            teardown.callback(_finish, cluster, daemon)
            daemon.start()
            return daemon
        yield start


def _finish(cluster, daemon):
    """Every test ends with all grants released and a clean exit. What is printed here shows only
    if the test failed."""
    try:
        print(f"The node's logs are in {cluster.directory / 'log'}. Pods and their warnings:")
        print(cluster.kubectl("get", "pods"))
        print(cluster.kubectl("events", "--types=Warning"))
        cluster.clear()
        daemon.await_owners()
    finally:
        exit_status = daemon.stop()
        print(f"The daemon's log:\n{daemon.log.read_text()}")
    assert exit_status == 0
