#include "daemon/ledger/recovery.h"

#include <set>
#include <string>
#include <vector>

#include "daemon/ledger/state_format.h"
#include "hal/status.h"

namespace accelslice {
namespace {

std::set<std::string> WithoutGranted(std::set<std::string> spec_names, const Records& records) {
  for (const auto& [uid, grant] : records.grants) {
    for (const std::string& name : grant->request.SpecNames()) spec_names.erase(name);
  }
  return spec_names;
}

absl::Status Recover(SpecDirectory& specs, FrontEnd front_end, Records& records) {
  absl::Status first_failure;
  std::set<std::string> carriers;
  for (const std::string& name : WithoutGranted(specs.List(front_end), records)) {
    const absl::StatusOr<std::string> state = specs.ReadState(name, front_end);
    absl::StatusOr<Records> carried = state.ok() ? DecodeState(*state) : state.status();
    first_failure.Update(Annotate(carried.status(), specs.PathOf(name, front_end)));
    if (!carried.ok()) continue;
    records.grants.merge(carried->grants);
    carriers.insert(name);
  }
  // An owner's file under a name that it no longer has would bring its grant back after its end.
  for (const std::string& name : WithoutGranted(carriers, records)) {
    first_failure.Update(specs.Remove(name));
  }
  return first_failure;
}

}  // namespace

absl::Status RecoverGrants(SpecDirectory& specs, Records& records) {
  absl::Status first_failure = specs.RemoveDrafts();
  for (const FrontEnd front_end : {FrontEnd::kDevicePlugin, FrontEnd::kDra})
    first_failure.Update(Recover(specs, front_end, records));
  return first_failure;
}

}  // namespace accelslice
