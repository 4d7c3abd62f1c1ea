"""Real CUDA programs in a container that has a slice of 4 GiB. Sizes are in MiB."""

import importlib.util
import sys
from pathlib import Path

import pytest

from container import CAP_CGROUP, ID
from programs import SLICE_MIB, Program, ask_smi

OUT_OF_MEMORY = 2
CHUNK = 64
# For what the limiter estimates or does not see: a context, the code of kernels, a pool's rounding.
SLACK = 128


def used_on_cards():
    """What the driver says, outside the container."""
    return sum(int(used) for [used] in ask_smi("memory.used"))


def grant_in(status):
    [grant] = [grant for card in status["devices"] for grant in card["grants"]]
    return grant


@pytest.fixture
def cap(spec, accelslice):
    """A slice bears its share of what the driver reserves."""
    granted = grant_in(accelslice("status"))["memoryMib"]
    assert granted == pytest.approx(SLICE_MIB, rel=0.1)
    return granted


@pytest.fixture
def taken():
    """Tells how much more of the cards' memory is in use than when the test began."""
    before = used_on_cards()
    return lambda: used_on_cards() - before


@pytest.fixture
def cgroup():
    root = Path("/sys/fs/cgroup")
    capacity = root / "dmem.capacity"
    if not capacity.exists() or "nvidia/" not in capacity.read_text():
        pytest.skip("the driver does not use the kernel's dmem controller")
    if "dmem" not in (root / "cgroup.subtree_control").read_text():
        pytest.skip("the root cgroup does not enable the dmem controller")
    (root / ID).mkdir()
    yield root / ID
    (root / ID).rmdir()


def fill(workload, allocator):
    """Checks that the workload is refused, and returns how much it got."""
    got, status = workload.ask(f"fill {allocator}")
    assert status == OUT_OF_MEMORY, f"it got {got} MiB"
    return got


def test_the_loaders_cache_has_the_hosts_driver(container, spec):
    mounted = {mount["containerPath"] for mount in spec["containerEdits"]["mounts"]}
    cached = {Path(path).name for path in container.cached_libraries() if path in mounted}
    assert cached >= {"libcuda.so.1", "libnvidia-ml.so.1"}


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_cuda_and_nvidia_smi_report_the_slice(container, start, taken, cap, runtime):
    free, total, device_total = start(runtime).ask("report")
    print(f"a context counts as {cap - free} and takes {taken()}")
    assert total == device_total == cap
    assert cap - free == pytest.approx(taken(), abs=SLACK)
    [row] = ask_smi("memory.total,memory.free,memory.used", container.command("nvidia-smi"))
    assert [int(value) for value in row] == pytest.approx([cap, free, cap - free], abs=1)


@pytest.mark.parametrize("runtime, allocator", [
    ("shared", "malloc"), ("shared", "async"), ("shared", "virtual"), ("static", "malloc"),
    ("static", "async"), ("static", "virtual"), ("static", "managed"), ("static", "pitched"),
    ("static", "array"), ("static", "graph"), ("static", "uneven")])
def test_an_allocator_stops_at_the_cap(start, taken, cap, runtime, allocator):
    workload = start(runtime)
    free = workload.ask("report")[0]
    got = fill(workload, allocator)
    print(f"it got {got}, and takes {taken()}")
    assert workload.ask("report")[0] < CHUNK
    if allocator != "managed":  # That takes nothing until it is touched.
        assert taken() == pytest.approx(cap, abs=SLACK)
    workload.ask("drain")
    assert workload.ask("report")[0] == free


def test_what_a_pool_keeps_counts_and_gives_way(start, taken, cap):
    workload = start()
    workload.ask("keep")
    got = fill(workload, "async")
    workload.ask("drain")
    assert workload.ask("capture")[0] < CHUNK
    assert fill(workload, "async") == got
    workload.ask("drain")
    assert fill(workload, "malloc") == got
    assert taken() < cap + SLACK


def test_a_reset_gives_everything_back(start):
    workload = start()
    got = fill(workload, "malloc")
    workload.ask("reset")
    assert fill(workload, "malloc") == got


def test_two_processes_share_the_cap_and_a_killed_ones_share_comes_back(start, taken, cap):
    first, second = start(), start("shared")
    alone = first.ask("report")[0]
    together = second.ask("report")[0]
    assert together - CHUNK < fill(first, "malloc") <= together < alone
    assert fill(second, "malloc") == 0
    assert taken() == pytest.approx(cap, abs=2 * SLACK)
    assert start().ask("report") == [0, OUT_OF_MEMORY], "there is no room for a third context"
    first.kill()
    first.wait()
    assert alone - CHUNK < fill(second, "malloc") <= alone


def test_status_shows_the_cap_in_force(start, accelslice, cap):
    fill(start(), "malloc")
    grant = grant_in(accelslice("status"))
    print(grant)
    assert (grant["memoryEnforcement"], grant["coreEnforcement"]) == ("library", "none")
    assert cap - CHUNK < grant["memoryPeakMib"] <= cap
    assert grant["refusedAllocations"] > 0


def test_the_driver_stops_a_program_without_the_limiter(container, spec, workloads, cgroup, taken,
                                                        cap):
    [[card]] = ask_smi("uuid", container.command("nvidia-smi"))
    [hook] = [each for each in spec["containerEdits"]["hooks"] if each["args"][0] == CAP_CGROUP]
    with Program("sh", "-c", 'echo $$ >"$0" && echo moved && exec "$@"', cgroup / "cgroup.procs",
                 "env", f"CUDA_VISIBLE_DEVICES={card}", workloads / "static") as plain:
        assert plain.read() == ["moved"]
        container.run_hook(hook, plain.pid)
        assert f"/vidmem {cap << 20}\n" in (cgroup / "dmem.max").read_text()
        print(f"it got {fill(plain, 'malloc')}, and takes {taken()}")
        assert taken() == pytest.approx(cap, abs=SLACK)


def test_kernels_run_as_fast_as_on_the_host(container, start, workloads):
    [[card]] = ask_smi("uuid", container.command("nvidia-smi"))
    limited = start()
    with Program("env", f"CUDA_VISIBLE_DEVICES={card}", workloads / "static") as plain:
        # Taking turns, and the best of each, keeps other load out of the comparison.
        rounds = [plain.ask("launch") + limited.ask("launch") for _ in range(9)]
    launch, kernel, limited_launch, limited_kernel = map(min, zip(*rounds))
    print(f"ns a launch: {launch}, limited {limited_launch}; "
          f"a long kernel: {kernel}, limited {limited_kernel}")
    assert limited_launch < 1.25 * launch
    assert limited_kernel < 1.05 * kernel


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("allocator", ["backend:native", "expandable_segments:True",
                                       "backend:cudaMallocAsync"])
def test_pytorch_trains_and_stops_at_the_cap(container, taken, cap, allocator):
    source = (Path(__file__).parent / "torch_workload.py").read_text()
    with Program(*container.command(f"PYTORCH_CUDA_ALLOC_CONF={allocator}", sys.executable,
                                    "-c", source)) as torch:
        total, first, second = map(int, torch.read())
        print(f"its tensors got {first}, and it takes {taken()}")
        assert total == cap
        assert cap / 2 < first == pytest.approx(second, abs=CHUNK)
        # The code of cuBLAS's and cuDNN's kernels is not counted.
        assert cap - SLACK < taken() < cap + 512
