"""The memory limiter in real containers, over the stand-in HIP runtime."""

import os
import re
from pathlib import Path

from amd import GPU
from chart import Release
from commands import run
from hami import AMD, Choice
from plugin import ACCELSLICE
from runtime_pods import BORROWED, BUILD_DIR, await_output, inside, runtime_pod

TOOLS = Path(os.environ.get("KUBE_NODE_TOOLS", Path.home() / ".cache/kube-node"))
STEPS = "ask:hip-total fill:hipMalloc wait drain:hipFree fill:hipMalloc wait"


def slice_pod(name, gib, borrowed=BORROWED):
    return runtime_pod(name, GPU.amounts(memory_gib=gib), borrowed)


def limits(daemon):
    keys = ("memoryEnforcement", "memoryUsedMib", "memoryPeakMib", "refusedAllocations")
    return {name: tuple(grant.get(key) for key in keys)
            for (name, _, _), grant in daemon.grants().items()}


def later_release(directory):
    """The daemon, with one unused byte of its limiter changed."""
    library = (BUILD_DIR / "backends/limiter/liblimiter.so").read_bytes()
    program = ACCELSLICE.read_bytes()
    assert library in program
    path = directory / "accelslice"
    path.write_bytes(program.replace(library, library[:15] + b"\1" + library[16:]))
    path.chmod(0o755)
    return path


def test_one_pod_meets_its_cap_the_other_is_unaffected_and_both_survive_an_upgrade(
        cluster, start_daemon, tmp_path):
    daemon = start_daemon("mi210")
    cluster.run_pods(slice_pod("greedy", 1), slice_pod("modest", 4))
    assert len({device for _, _, device in daemon.grants()}) == 1
    # A static program runs, and no cap is claimed for it.
    assert set(limits(daemon).values()) == {("none", None, None, None)}

    for name in ("greedy", "modest"):
        inside(cluster, name, f"env -i /runtimes/workload_wheel linked {STEPS} "
                              ">/dev/shm/output 2>&1 & echo $! >/dev/shm/pid")
    await_output(cluster, "greedy", ["1023", "1023 0x2"])
    await_output(cluster, "modest", ["4095", "2048 0x0"])
    assert limits(daemon) == {"greedy": ("library", 1023, 1023, 1),
                              "modest": ("library", 2048, 2048, 0)}
    served = {route: run(*cluster.on_node("curl", "-sS", f"http://127.0.0.1:9410{route}"))
              for route in ("/", "/metrics")}
    assert "peak 1023 MiB" in served["/"] and "1 allocations refused" in served["/"]
    assert re.search(r'grant_refused_allocations_total{.*pod="greedy".*} 1\n', served["/metrics"])
    # The image's own /etc/ld.so.preload names libz.
    mapped = inside(cluster, "greedy", "/usr/bin/cat /proc/self/maps")
    assert "/.accelslice/limiter.so" in mapped and "/libz.so" in mapped

    copies = daemon.state_dir / "limiter"
    (old_copy,) = copies.glob("*.so")
    old_content = old_copy.read_bytes()
    assert daemon.stop() == 0
    daemon.start(later_release(tmp_path))
    cluster.run_pods(slice_pod("later", 1))
    assert len(list(copies.glob("*.so"))) == 2
    assert old_copy.read_bytes() == old_content

    for name in ("greedy", "modest"):
        inside(cluster, name, "kill -USR1 $(cat /dev/shm/pid)")
    await_output(cluster, "greedy", ["1023", "1023 0x2", "1023 0x2"])
    await_output(cluster, "modest", ["4095", "2048 0x0", "2048 0x0"])
    assert limits(daemon)["greedy"] == ("library", 1023, 1023, 2)

    cluster.delete("greedy", "modest")
    daemon.await_owners("later")
    assert not old_copy.exists()


def test_each_of_a_containers_two_slices_has_its_own_cap(cluster, scheduler, start_daemon):
    daemon = start_daemon("mi210", ["--scheduler=hami", *cluster.api_flags])
    choices = [Choice(AMD, card, mib, 26) for card, mib in zip(scheduler.cards(AMD), (1000, 500))]
    manifest = slice_pod("both", 1)
    manifest["spec"]["containers"][0]["resources"] = {
        "limits": AMD.limits(1000, 25) | {AMD.resources[0]: 2}}
    scheduler.bind((manifest, choices))
    cluster.await_running("both")
    # The program sees the two in the other order.
    seen = [device for choice in reversed(choices) for device in daemon.devices().values()
            if choice.is_on(device)]
    addresses = ",".join(device["pciAddress"] for device in seen)

    inside(cluster, "both", f"STAND_IN_DEVICES={addresses} /runtimes/workload_wheel linked "
                            "fill:hipMalloc use:1 fill:hipMalloc wait >/dev/shm/output 2>&1 &")

    await_output(cluster, "both", ["500 0x2", "1000 0x2"])
    used = {device: grant["memoryUsedMib"] for (_, _, device), grant in daemon.grants().items()}
    assert [used[device["id"]] for device in seen] == [500, 1000]


def test_a_pods_own_preloads_stay_beside_the_limiter(cluster, start_daemon, tmp_path):
    preloads = tmp_path / "ld.so.preload"
    preloads.write_text("libm.so.6\n")
    start_daemon("mi210")

    cluster.run_pods(slice_pod("monitored", 1, BORROWED | {"/etc/ld.so.preload": preloads}))

    mapped = inside(cluster, "monitored", "/usr/bin/cat /proc/self/maps")
    assert "/.accelslice/limiter.so" in mapped and "/libm.so" in mapped
    assert "/libz.so" not in mapped  # The pod's file hides the image's, as it would without us.


def test_the_cap_holds_in_the_charts_default_state_directory(cluster):
    """The test node's /var/lib is an overlay, as on a diskless node."""
    release = Release(cluster)
    release.import_image()
    try:
        release.apply({"simulate": {"profile": "mixed"}})
        cluster.run_pods(slice_pod("greedy", 1))
        fill = "/runtimes/workload_wheel linked fill:hipMalloc"

        inside(cluster, "greedy", f"{fill} wait >/dev/shm/output 2>&1 &")

        await_output(cluster, "greedy", ["1023 0x2"])
        assert inside(cluster, "greedy", fill) == "0 0x2\n"
        assert limits(release) == {"greedy": ("library", 1023, 1023, 2)}
        cluster.clear()
        release.await_owners()
    finally:
        cluster.clear()
        release.uninstall()


def build_any_libc(directory, *compiler):
    source = Path(__file__).parents[1] / "sim/runtimes/any_libc.c"
    directory.mkdir()
    run(*compiler, source, "-shared", "-fPIC", "-Wl,-soname,libamdhip64.so.6",
        "-o", directory / "libamdhip64.so.6")
    run(*compiler, source, "-DPROGRAM", directory / "libamdhip64.so.6", "-o", directory / "program")


def test_glibc_2_17_is_capped_and_musl_runs_and_is_shown_as_uncapped(cluster, start_daemon,
                                                                     tmp_path):
    (sysroot,) = TOOLS.glob("old-glibc/*/sysroot")
    build_any_libc(tmp_path / "glibc", "gcc", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64")
    build_any_libc(tmp_path / "musl", "musl-gcc")
    daemon = start_daemon("mi210")
    cluster.run_pods(slice_pod("glibc", 1, {"/built": tmp_path / "glibc", "/old": sysroot}),
                     slice_pod("musl", 1, BORROWED | {"/built": tmp_path / "musl"}))

    assert inside(cluster, "glibc", "/old/lib64/ld-2.17.so --library-path /built:/old/lib64 "
                                    "/built/program") == "1023\n"
    assert inside(cluster, "musl", "LD_LIBRARY_PATH=/built /built/program 2>&1") == "2048\n"
    assert limits(daemon) == {"glibc": ("library", 0, 1023, 1), "musl": ("none", None, None, None)}
