// The simulated nodes that can be asked for, and the models that they are made of.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

struct CardGroup {
  std::string model;
  int count = 0;
};

// Such as "mi210, mi300x".
std::string ProfileNames();
// Each also names the profile with eight cards of that model.
std::vector<std::string> ModelNames();

absl::StatusOr<std::vector<CardGroup>> FindProfile(const std::string& name);
absl::StatusOr<std::unique_ptr<Model>> FindModel(const std::string& name);

}  // namespace accelslice::sim
