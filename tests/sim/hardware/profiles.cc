#include "tests/sim/hardware/profiles.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/sim/hardware/amd/instinct.h"
#include "tests/sim/hardware/ascend/atlas.h"
#include "tests/sim/hardware/gaudi/gaudi3.h"
#include "tests/sim/hardware/hygon/dcu.h"
#include "tests/sim/hardware/intel/gpu.h"
#include "tests/sim/hardware/kunlun/xpu.h"
#include "tests/sim/hardware/nvidia/gpu.h"

namespace accelslice::sim {
namespace {

std::map<std::string, std::unique_ptr<Model> (*)()> Models() {
  return {
      {"310", Make310},       {"950", Make950},         {"310p", Make310P},
      {"910b3", Make910B3},   {"gaudi3", MakeGaudi3},   {"mi210", MakeMi210},
      {"mi300x", MakeMi300x}, {"flex170", MakeFlex170}, {"max1550", MakeMax1550},
      {"b60", MakeArcProB60}, {"p800", MakeP800},       {"r300", MakeR300},
      {"k100", MakeK100},     {"h100", MakeH100},       {"a100-mig", MakeA100Mig},
  };
}

// Eight cards of each model, and some other nodes.
std::map<std::string, std::vector<CardGroup>> Profiles() {
  std::map<std::string, std::vector<CardGroup>> profiles = {
      {"a770-iris", {{"a770", 1}, {"iris-xe", 1}}},
      {"mi300x-16", {{"mi300x", 16}}},
      {"mixed",
       {{"mi210", 2}, {"k100", 2}, {"910b3", 2}, {"p800", 2}, {"gaudi3", 2}, {"flex170", 2}}}};
  for (const auto& [model, make] : Models()) profiles[model] = {{model, 8}};
  return profiles;
}

// These have no profile of their own.
std::map<std::string, std::unique_ptr<Model> (*)()> DesktopModels() {
  return {{"a770", MakeArcA770}, {"iris-xe", MakeIrisXe}};
}

}  // namespace

std::string ProfileNames() {
  return absl::StrJoin(Profiles(), ", ",
                       [](std::string* out, const auto& row) { out->append(row.first); });
}

std::vector<std::string> ModelNames() {
  std::vector<std::string> names;
  for (const auto& [model, make] : Models()) names.push_back(model);
  return names;
}

absl::StatusOr<std::vector<CardGroup>> FindProfile(const std::string& name) {
  if (auto row = Profiles().extract(name)) return row.mapped();
  return absl::InvalidArgumentError(
      absl::StrCat("unknown profile ", Excerpt(name), "; the profiles are ", ProfileNames()));
}

absl::StatusOr<std::unique_ptr<Model>> FindModel(const std::string& name) {
  if (auto row = Models().extract(name)) return row.mapped()();
  if (auto row = DesktopModels().extract(name)) return row.mapped()();
  return absl::NotFoundError(absl::StrCat("unknown model ", Excerpt(name)));
}

}  // namespace accelslice::sim
