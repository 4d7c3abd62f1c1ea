"""The Debian package's service under systemd, through reboots and power cuts."""

import base64
import json

import pytest

from allocations import Allocations
from amd import GPU
from commands import run
from plugin import StatusReader
from pods import Resource, deployment, pod
from test_package import CPACK_CONFIG
from waiting import eventually, throughout

NPU = Resource("huawei.com/Ascend910")
HOST_ROOT = "/srv/host"
# Two backends are enough for an emulated processor.
CONFIG = {"version": 1,
          "backends": {name: {"enabled": False} for name in ("kunlun", "gaudi", "intel")}}
FIREWALL = "192.0.2.0/24"
FILES = {
    "/etc/accelslice/config.yaml": json.dumps(CONFIG),
    "/etc/default/accelslice": f'ACCELSLICE_FLAGS="--host-root={HOST_ROOT}"',
    "/etc/systemd/system/kubelet.service.d/own.conf": f"[Service]\nIPAddressDeny={FIREWALL}",
    # The cards and their partitions do not outlast a boot.
    "/etc/systemd/system/srv-host.mount": f"[Mount]\nWhat=tmpfs\nWhere={HOST_ROOT}\nType=tmpfs",
    "/etc/systemd/system/drivers.service": f"""
[Unit]
RequiresMountsFor={HOST_ROOT}
ConditionPathExists=!/etc/late-drivers
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=accelslice-sim create mixed {HOST_ROOT}
""",
    "/etc/systemd/system/accelslice.service.d/test.conf": """
[Unit]
Wants=drivers.service
After=drivers.service
[Service]
ExecStartPost=sh -c 'test ! -e /etc/late-daemon || kill -STOP $MAINPID'
"""}


class Service(StatusReader):
    def __init__(self, machine):
        self._machine = machine

    def status(self):
        return self._machine.fetch_status("127.0.0.1")

    def await_gate(self, result):
        """Waits until accelslice-boot.service has ended so, and has put things back."""
        def ended():
            shown = self._machine.shell("systemctl show -p SubState,Result accelslice-boot")
            state = "dead" if result == "success" else "failed"
            assert set(shown.split()) == {f"SubState={state}", f"Result={result}"}
        eventually(ended)
        assert self._machine.shell("systemctl show -P IPAddressDeny kubelet").strip() == FIREWALL


@pytest.fixture(scope="module")
def service(machine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    run("cpack", "--config", CPACK_CONFIG, "-B", directory)
    (package,) = directory.glob("accelslice_*.deb")
    for path, text in FILES.items():
        machine.write(path, text + "\n")
    machine.shell("base64 -d >accelslice.deb; dpkg --install accelslice.deb; sync",
                  stdin=base64.b64encode(package.read_bytes()).decode())
    service = Service(machine)
    service.await_ready()
    yield service
    machine.clear()
    machine.shell("dpkg --purge accelslice")
    assert machine.shell("pgrep -x accelslice || find /etc/systemd -type l -name 'accel*'") == ""
    machine.shell("test -d /var/lib/accelslice")


class Tenants:
    """A pod of each kind, and what they had before any reboot."""

    def __init__(self, machine, service):
        self._machine = machine
        self._service = service
        machine.create(deployment("served", 1, GPU.amounts(memory_gib=16, core_percent=25)))
        machine.run_pods(pod("bare", GPU.amounts(memory_gib=1)))
        served = machine.await_pod_of("served")
        machine.await_running(served)
        machine.run_pods(pod("vnpu", NPU.amounts(memory_gib=10)),
                         pod("whole", GPU.amounts(whole=1)))
        self.names = "bare", served, "vnpu", "whole"
        self._held = self._read_holdings()

    def _read_holdings(self):
        views = [self._machine.view(name) for name in self.names]
        allocations = Allocations(self._machine, self._service)
        allocations.whole("whole")
        return views, [allocations.slice(name, own_nodes=name == "vnpu").grant
                       for name in self.names[:3]]

    def await_return(self):
        assert self._read_holdings() == self._held
        assert set(self._machine.pod_statuses()) == set(self.names)

        def ready():
            for status in self._machine.pod_statuses().values():
                assert all(each["ready"] for each in status["containerStatuses"])
        eventually(ready)


@pytest.fixture(scope="class")
def tenants(machine, service):
    yield Tenants(machine, service)
    machine.clear()


def test_commands_find_the_services_settings(machine, service):
    findings = json.loads(machine.shell("accelslice doctor --output=json"))["findings"]

    details = {each["detail"] for each in findings}
    assert details >= {"/etc/accelslice/config.yaml is valid", "ascend: healthy devices: 2"}


def test_systemd_finds_no_fault_in_the_units(machine, service):
    assert machine.shell("systemd-analyze verify accelslice.service accelslice-boot.service") == ""


def let_late_drivers_come(machine, tenants):
    def refused():
        machine.assert_not_failed(*tenants.names)
        (container,) = machine.pod_statuses()["bare"]["containerStatuses"]
        assert container["state"].get("waiting", {}).get("reason") == "CreateContainerConfigError"
    eventually(refused)
    machine.shell("rm /etc/late-drivers; sync; systemctl start drivers")


def let_late_daemon_come(machine, tenants):
    def kubelet_is_held():
        assert not machine.has_reported_this_boot()
    eventually(lambda: machine.shell("grep -q device-plugins/kubelet.sock /proc/net/unix"))
    # The kubelet looks for pods to admit at least every five seconds.
    throughout(10, kubelet_is_held)
    machine.shell("rm /etc/late-daemon; sync; systemctl kill --signal=CONT accelslice")


class TestWithTenants:
    def test_pods_return_after_a_boot(self, machine, service, tenants, boot):
        """Power cuts and reboots take turns, and so do a late driver, a late daemon and neither."""
        marker, let_come = [("late-drivers", let_late_drivers_come),
                            ("late-daemon", let_late_daemon_come), (None, None)][boot % 3]
        if marker:
            machine.shell(f"touch /etc/{marker}; sync")

        machine.reboot(power_cut=boot % 2 == 0)
        if let_come:
            let_come(machine, tenants)

        tenants.await_return()
        service.await_gate("success")
        assert "--cgroup-root" not in machine.shell("journalctl --boot --unit=accelslice")

    def test_all_is_released_when_those_pods_are_deleted(self, machine, service, tenants):
        def vnpus():
            return machine.shell(f"find {HOST_ROOT}/dev -name 'vdavinci*'").split()

        def gone():
            machine.assert_no_cdi_file()
            assert not vnpus()
        assert len(vnpus()) == 1

        machine.clear()

        service.await_owners()
        eventually(gone)


def test_a_daemon_that_hangs_at_boot_holds_the_kubelet_back_only_for_a_while(machine, service):
    machine.run_pods(pod("held", GPU.amounts(memory_gib=1)))
    machine.shell("touch /etc/late-daemon")

    machine.reboot()

    machine.await_node()
    service.await_gate("timeout")
    machine.shell("rm /etc/late-daemon; systemctl kill --signal=CONT accelslice")
