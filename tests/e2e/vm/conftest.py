"""One virtual machine serves the whole run. A boot takes a minute, so a module's tests share their
pods."""

import os
import signal

import pytest

os.environ.setdefault("E2E_SLOWDOWN", "5")
pytest.register_assert_rewrite("allocations", "cluster", "machine", "plugin")

from chart import IMAGE  # noqa: E402
from machine import Machine  # noqa: E402
from runtime_pods import BORROWED  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--reboots", type=int, default=3, help="of the node with the host service")


def pytest_generate_tests(metafunc):
    if "boot" in metafunc.fixturenames:
        metafunc.parametrize("boot", range(metafunc.config.getoption("reboots")))


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    # pytest tears down after an interrupt, but by default not after SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    machine = Machine(tmp_path_factory.mktemp("vm"))
    try:
        machine.up(IMAGE, BORROWED["/runtimes"])
        yield machine
    finally:
        machine.down()
