// Times calls into the stand-in runtimes. Run it with and without the limiter preloaded, and
// subtract.

#include <cuda.h>

#include <vector>

#include "benchmark/benchmark.h"
#include "tests/sim/runtimes/rocm.h"

namespace {

constexpr size_t kLive = 10000;
constexpr size_t kBytes = 4096;

struct Hip {
  using Address = void*;
  static int Allocate(Address* result) { return rocm::hipMalloc(result, kBytes); }
  static int Free(Address address) { return rocm::hipFree(address); }
  static int Launch() { return rocm::hipLaunchKernel(); }
};

struct Cuda {
  using Address = CUdeviceptr;
  static int Allocate(Address* result) { return cuMemAlloc_v2(result, kBytes); }
  static int Free(Address address) { return cuMemFree_v2(address); }
  static int Launch() { return cuLaunchKernel({}, 1, 1, 1, 1, 1, 1, 0, {}, {}, {}); }
};

struct CudaPool : Cuda {
  static int Allocate(Address* result) { return cuMemAllocAsync(result, kBytes, {}); }
};

// Each of the two times only its own half of a round.
template <typename Runtime, bool kTimeAllocation>
void Rounds(benchmark::State& state) {
  std::vector<typename Runtime::Address> addresses(kLive);
  while (state.KeepRunningBatch(kLive)) {
    if (!kTimeAllocation) state.PauseTiming();
    for (auto& address : addresses) {
      if (Runtime::Allocate(&address) != 0) return state.SkipWithError("refused");
    }
    kTimeAllocation ? state.PauseTiming() : state.ResumeTiming();
    for (const auto address : addresses) Runtime::Free(address);
    if (kTimeAllocation) state.ResumeTiming();
  }
}

template <typename Runtime>
void Launches(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(Runtime::Launch());
}

BENCHMARK(Rounds<Hip, true>)->Name("hip-allocate");
BENCHMARK(Rounds<Hip, false>)->Name("hip-free");
BENCHMARK(Launches<Hip>)->Name("hip-launch");
BENCHMARK(Rounds<Cuda, true>)->Name("cuda-allocate");
BENCHMARK(Rounds<CudaPool, true>)->Name("cuda-async");
BENCHMARK(Rounds<Cuda, false>)->Name("cuda-free");
BENCHMARK(Launches<Cuda>)->Name("cuda-launch");

}  // namespace

BENCHMARK_MAIN();
