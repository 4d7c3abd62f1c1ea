#include <algorithm>

#include "daemon/kubelet/checkpoint.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

void Check(const std::string& text) {
  const absl::StatusOr<Checkpoint> checkpoint = ParseCheckpoint(text);
  Require(checkpoint.ok() || absl::IsDataLoss(checkpoint.status()), "a refusal is kDataLoss");
  for (const auto& [uid, assignments] : checkpoint.value_or(Checkpoint())) {
    for (const Assignment& assignment : assignments) {
      Require(std::ranges::is_sorted(assignment.ids), "ids are sorted");
      Require(!assignment.has_cdi_name ||
                  assignment.allocation_id.find_first_of("/.") == std::string::npos,
              "a CDI name is safe in a path");
    }
  }
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
