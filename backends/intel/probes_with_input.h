// CardProbes for a probe that needs more than an address. Not thread-safe.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "hal/card_probes.h"

namespace accelslice::intel {

template <typename Input, typename Result>
class ProbesWithInput {
 public:
  explicit ProbesWithInput(std::function<Result(const PciAddress&, const Input&)> probe)
      : probes_([probe = std::move(probe), shared = shared_](const PciAddress& address) {
          return probe(address, shared->Copy(address));
        }) {}

  // Leaves out a probe that overruns its deadline, as CardProbes does.
  std::map<PciAddress, Result> Run(const std::map<PciAddress, Input>& inputs) {
    std::vector<PciAddress> addresses;
    for (const auto& [address, input] : inputs) {
      const std::lock_guard lock(shared_->mutex);
      shared_->inputs[address] = input;
      addresses.push_back(address);
    }
    return probes_.Run(addresses);
  }

 private:
  // A probe that is late can meet the next Run, or outlive this object.
  struct Shared {
    Input Copy(const PciAddress& address) {
      const std::lock_guard lock(mutex);
      return inputs.at(address);
    }

    std::mutex mutex;
    std::map<PciAddress, Input> inputs;
  };

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  CardProbes<Result> probes_;
};

}  // namespace accelslice::intel
