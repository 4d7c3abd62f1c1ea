# Short names for the usual commands. Each installs the Debian packages that it needs.
#
#   make build    build everything; PRESET is release, asan or tsan
#   make test     build, then run the unit and integration tests; takes PRESET too
#   make test-gpu run CUDA programs in a slice of a real NVIDIA card, as root; takes PYTEST_ARGS
#   make demo     run the daemon on a simulated node; KEEP=1 leaves it running
#   make e2e      run the tests on a real Kubernetes node, as root; PYTEST_ARGS selects some, and
#                 KUBERNETES=1.37 builds and uses that release
#   make e2e-vm   run a short suite, with reboots, on a virtual machine with systemd and containerd 2
#   make e2e-cgroup-v2  run those tests of e2e that depend on cgroups inside such a machine
#   make soak     run 500 Jobs in each of five scenarios of faults on that node; takes SOAK_ARGS
#   make image    build the container image into build/image.tar, as root
#   make image-index  build it for amd64 and arm64 into build/image-index.tar, as root
#   make manifest render deploy/accelslice.yaml from the chart
#   make deb      build the Debian package, into build/
#   make bench    measure speed and footprint, then bench-pods; BENCH_ARGS selects some instead
#   make bench-pods  measure what a slice adds to a pod's start on the real node, as root
#   make bench-dra   measure the DRA front end on Kubernetes 1.37, as root; takes BENCH_ARGS
#   make bench-kubectl  measure `kubectl accelslice` over 200 stand-in nodes, as root
#   make simulate run the ledger through a million random operations, from SEED
#   make fuzz     run each fuzz target under libFuzzer for FUZZ_SECONDS
#   make lint     check format and static analysis; FILES selects some
#   make format   format the C++ sources
#   make clean    remove what was built
#
# With ARCH=arm64, build, test, image and deb cross-compile into build/arm64/. The tests then run
# under emulation, as root.

native_arch := $(shell uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
# Not taken from the environment, where other tools put other words in it.
ARCH = $(native_arch)
PRESET ?= release
SEED ?= 1
FUZZ_SECONDS ?= 60
JOBS ?= $(shell nproc)
export KUBE_NODE_TOOLS ?= $(HOME)/.cache/kube-node

install := deploy/setup/install-packages.sh
settings := KUBERNETES,KUBE_NODE_TOOLS,ACCELSLICE_BIN_DIR,E2E_SLOWDOWN,IMAGE_CACHE
proxies := GOPROXY,http_proxy,https_proxy,no_proxy
# The caller's PATH is kept too, since micromamba, Go and nvcc are seldom on root's.
sudo := sudo --preserve-env=$(settings),$(proxies) env "PATH=$$PATH:/usr/sbin:/sbin"
as_root := $(if $(filter 0,$(shell id -u)),,$(sudo))

ifeq ($(ARCH),$(native_arch))
  out := build
  preset = $(1)
  prepare = $(install) build $(if $(filter asan tsan,$(1)),sanitizers)
else ifneq ($(ARCH),arm64)
  $(error cannot build for $(ARCH) on $(native_arch): the only CPU to cross-compile for is arm64)
else ifneq ($(filter-out build test image deb clean release,$(MAKECMDGOALS) $(PRESET)),)
  $(error ARCH=arm64 goes only with build, test, image and deb, and with no PRESET)
else
  out := build/arm64
  preset = arm64
  prepare = $(install) cross && deploy/setup/install-sysroot.sh $(out)/sysroot
  emulate := deploy/setup/emulate-arm64.sh
endif

# $(call compile,PRESET,TARGETS)
define compile
@$(prepare)
cmake --preset $(preset) --log-level=WARNING
cmake --build --preset $(preset) --parallel $(JOBS) --target $(2)
endef

.PHONY: build test test-gpu demo image manifest e2e soak deb bench bench-pods simulate fuzz lint format clean
.NOTPARALLEL:

build:
	$(call compile,$(PRESET),all)

test: build
	$(if $(emulate),$(as_root) $(emulate)) ctest --preset $(call preset,$(PRESET))

# With ACCELSLICE_BIN_DIR, it takes the programs from there and builds nothing.
test-gpu:
ifeq ($(wildcard /dev/nvidiactl /proc/driver/nvidia/gpus/*),)
	@echo "test-gpu: SKIPPED, since this machine has no NVIDIA card with a driver"
else
ifndef ACCELSLICE_BIN_DIR
	@$(install) gpu
	$(call compile,release,accelslice run-pod)
endif
	$(as_root) tests/gpu/run.sh $(PYTEST_ARGS)
endif

demo:
	$(call compile,release,accelslice accelslice-sim accelslice-demo)
	build/bin/accelslice-demo $(if $(filter 1,$(KEEP)),--keep)

image:
	@$(install) image
	$(call compile,release,accelslice accelslice-sim)
	cmake --install $(out) --strip --prefix $(out)/installed
	$(as_root) $(emulate) deploy/image/build.sh $(ARCH) $(out)/installed/bin $(out)/image.tar

.PHONY: image-index
image-index:
	$(MAKE) image ARCH=amd64
	$(MAKE) image ARCH=arm64
	$(as_root) deploy/image/index.sh build/image-index.tar build/image.tar build/arm64/image.tar

manifest:
	tests/e2e/kube-node install
	$(KUBE_NODE_TOOLS)/k8s/bin/helm template accelslice deploy/helm/accelslice \
	  --namespace=kube-system >deploy/accelslice.yaml

e2e: image
	@$(install) e2e deb
	tests/e2e/kube-node install
	$(call compile,release,accelslice accelslice-sim accelslice-demo canned-plugin runtimes)
	$(as_root) /usr/bin/python3 -B -m pytest tests/e2e $(PYTEST_ARGS)

.PHONY: vm e2e-vm e2e-cgroup-v2
vm: image
	@$(install) e2e deb vm
	tests/e2e/kube-node install
	$(call compile,release,accelslice accelslice-sim runtimes)
	$(as_root) tests/e2e/vm-node install build/bin

e2e-vm: vm
	$(as_root) /usr/bin/python3 -B -m pytest tests/e2e/vm $(PYTEST_ARGS)

e2e-cgroup-v2: vm
	$(as_root) tests/e2e/vm-node e2e build/bin $(or $(PYTEST_ARGS),test_limiter.py test_survival.py \
	  -k 'meets_its_cap or survive_kubelet_restarts or charts_default_state')

soak: image
	@$(install) e2e
	tests/e2e/kube-node install
	$(as_root) env PYTHONPATH=tests/e2e /usr/bin/python3 -B -m soak $(SOAK_ARGS)

deb:
	@$(install) deb
	$(call compile,release,accelslice accelslice-sim)
	cpack --config $(out)/CPackConfig.cmake -B $(out)

bench:
	$(call compile,release,daemon_bench limiter_bench)
	build/tests/bin/daemon_bench $(BENCH_ARGS)
	tests/bench/limiter.sh build
	$(if $(BENCH_ARGS),,$(MAKE) bench-pods)

bench-pods:
	@$(install) e2e
	tests/e2e/kube-node install
	$(call compile,release,accelslice accelslice-sim)
	$(as_root) /usr/bin/python3 -B tests/e2e/pod_start_bench.py

.PHONY: bench-dra
bench-dra: export KUBERNETES ?= 1.37
bench-dra:
	@$(install) e2e
	tests/e2e/kube-node install
	$(call compile,release,accelslice accelslice-sim)
	$(as_root) /usr/bin/python3 -B tests/e2e/dra_bench.py $(BENCH_ARGS)

.PHONY: bench-kubectl
bench-kubectl:
	@$(install) e2e
	tests/e2e/kube-node install
	$(call compile,release,accelslice accelslice-sim)
	$(as_root) /usr/bin/python3 -B tests/e2e/kubectl_bench.py $(BENCH_ARGS)

simulate:
	$(call compile,release,simulation)
	build/tests/bin/simulation $(SEED) 1000

fuzz:
	$(call compile,asan,fuzzers)
	for name in $(notdir $(wildcard tests/fuzz/seeds/*)); do \
	  mkdir -p build/fuzz/corpus/$$name && \
	  build/asan/tests/bin/$${name}_fuzzer -max_total_time=$(FUZZ_SECONDS) \
	    -artifact_prefix=build/fuzz/ build/fuzz/corpus/$$name tests/fuzz/seeds/$$name || exit; \
	done

# clang-tidy needs the generated headers, hence the build.
lint:
	@$(install) lint
	$(call compile,release,all)
	tests/lint.sh $(FILES)

format:
	@$(install) lint
	git ls-files -z '*.cc' '*.h' | xargs -0 clang-format-19 -i

clean:
	rm -rf build
