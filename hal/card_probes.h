// Probes cards side by side, because a read from a card that hangs can block for good and must not
// hold up the others. Not thread-safe.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <thread>
#include <utility>

#include "hal/await_work.h"
#include "hal/pci.h"

namespace accelslice {

template <typename Input, typename Result>
class CardProbes {
 public:
  using Function = Result(const PciAddress&, const Input&);

  // Well within the daemon's deadline for a whole scan.
  static constexpr std::chrono::seconds kDeadline{2};

  // `probe` owns all that it uses, since a call that hangs outlives this object.
  explicit CardProbes(std::function<Function> probe) : probe_(std::move(probe)) {}

  // Each call gets its own copy of its card's input. Leaves out a card that overruns the deadline,
  // and from then on until that call returns.
  std::map<PciAddress, Result> Run(const std::map<PciAddress, Input>& inputs) {
    std::erase_if(overdue_, [](const auto& entry) {
      return entry.second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    std::map<PciAddress, std::future<Result>> running;
    for (const auto& [card, input] : inputs) {
      if (overdue_.contains(card)) continue;
      std::packaged_task<Function> task(probe_);
      running[card] = task.get_future();
      std::thread(std::move(task), card, input).detach();
    }

    AwaitWork(getpid(), kDeadline, [&](std::chrono::nanoseconds step) {
      const auto end = std::chrono::steady_clock::now() + step;
      return std::ranges::all_of(running, [&](const auto& entry) {
        return entry.second.wait_until(end) == std::future_status::ready;
      });
    });
    std::map<PciAddress, Result> results;
    for (auto& [card, result] : running) {
      if (result.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        results[card] = result.get();
      } else {
        overdue_[card] = std::move(result);
      }
    }
    return results;
  }

 private:
  const std::function<Function> probe_;
  std::map<PciAddress, std::future<Result>> overdue_;
};

}  // namespace accelslice
