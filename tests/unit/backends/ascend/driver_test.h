// The real driver on a simulated host.
#pragma once

#include "backends/ascend/backend.h"
#include "backends/ascend/names.h"
#include "tests/sim/hardware/ascend/state.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::ascend {

// The first card has card id 2, logic id 0 and physical id 1.
inline const std::string kFirstCard = sim::ascend::CardState(2);

class Ascend : public ::testing::Test {
 protected:
  explicit Ascend(const std::string& profile = "910b3")
      : cards_(sim::Create(profile, tree_.Path()).value()) {}

  ScanResult Scan() { return driver_->Scan().value(); }
  Device First() { return Scan().devices.at(0); }
  void Restart(const Settings& settings = {}) {
    driver_ = backend_.make_driver(tree_.root(), settings);
  }
  void Inject(sim::Fault fault) { ASSERT_OK(sim::Inject(tree_.Path(), fault, cards_[0])); }
  void Set(const std::string& name, const std::string& value) {
    tree_.Write(absl::StrCat(sim::ascend::kState, "/", name), value);
  }

  Slice Plan(int gib) {
    const Device device = First();
    return backend_.planner->Plan({Mebibytes::FromGib(gib)}, {&device}, {}).value();
  }
  Slice CreatePartition(int gib) {
    Slice slice = Plan(gib);
    EXPECT_OK(driver_->CreatePartition(First(), slice));
    return slice;
  }

  const FileTree tree_;
  const std::vector<PciAddress> cards_;
  const Backend backend_ = MakeBackend();
  std::unique_ptr<Driver> driver_ = backend_.make_driver(tree_.root(), {});
};

class Ascend310P : public Ascend {
 protected:
  Ascend310P() : Ascend("310p") {}
};

}  // namespace accelslice::ascend
