// Times calls into the stand-in HIP runtime. Run it with and without the limiter preloaded, and
// subtract.

#include <vector>

#include "benchmark/benchmark.h"
#include "tests/sim/runtimes/rocm.h"

namespace {

constexpr size_t kLive = 10000;

// Each of the two times only its own half of a round.
template <bool kTimeAllocation>
void Rounds(benchmark::State& state) {
  std::vector<void*> addresses(kLive);
  while (state.KeepRunningBatch(kLive)) {
    if (!kTimeAllocation) state.PauseTiming();
    for (void*& address : addresses) {
      if (rocm::hipMalloc(&address, 4096) != 0) return state.SkipWithError("refused");
    }
    kTimeAllocation ? state.PauseTiming() : state.ResumeTiming();
    for (void* address : addresses) rocm::hipFree(address);
    if (kTimeAllocation) state.ResumeTiming();
  }
}

void Launches(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(rocm::hipLaunchKernel());
}

BENCHMARK(Rounds<true>)->Name("allocate");
BENCHMARK(Rounds<false>)->Name("free");
BENCHMARK(Launches)->Name("launch");

}  // namespace

BENCHMARK_MAIN();
