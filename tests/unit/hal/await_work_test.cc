#include "hal/await_work.h"

#include <unistd.h>

#include <ctime>
#include <thread>

#include "gtest/gtest.h"

namespace accelslice {
namespace {

using std::chrono::nanoseconds;

// How many times AwaitWork waits with `wait` before it gives up. A wait that returns at once looks
// like one in which the process got no CPU.
int WaitsUntilGivenUp(nanoseconds limit, absl::FunctionRef<void(nanoseconds)> wait) {
  int waits = 0;
  EXPECT_FALSE(AwaitWork(getpid(), limit, [&](nanoseconds step) {
    wait(step);
    waits += step > nanoseconds() ? 1 : 0;
    return false;
  }));
  return waits;
}

std::jthread Spin() {
  return std::jthread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
    }
  });
}

TEST(AwaitWork, EndsWhenTheWorkIsDone) {
  int waits = 0;
  EXPECT_TRUE(
      AwaitWork(getpid(), std::chrono::hours(1), [&](nanoseconds) { return ++waits == 3; }));
  EXPECT_EQ(waits, 3);
}

TEST(AwaitWork, AProcessThatSleepsGetsItsLimit) {
  EXPECT_EQ(WaitsUntilGivenUp(std::chrono::hours(1), [](nanoseconds) {}), 20);
}

TEST(AwaitWork, AProcessThatComputesGetsItsLimit) {
  const std::jthread work = Spin();
  const auto use_cpu = [](nanoseconds step) {
    const std::clock_t end = std::clock() + 1 + step.count() * CLOCKS_PER_SEC / std::nano::den;
    while (std::clock() <= end) std::this_thread::yield();
  };
  EXPECT_EQ(WaitsUntilGivenUp(std::chrono::milliseconds(20), use_cpu), 20);
}

TEST(AwaitWork, AProcessThatWaitsForCpuGetsTenTimesAsLong) {
  const std::jthread work = Spin();
  EXPECT_NEAR(WaitsUntilGivenUp(std::chrono::hours(1), [](nanoseconds) {}), 1 + 19 * 10, 1);
}

}  // namespace
}  // namespace accelslice
