#include "daemon/ledger/state_format.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

void Check(const std::string& text) {
  const absl::StatusOr<Records> records = DecodeState(text);
  if (!records.ok()) {
    Require(absl::IsDataLoss(records.status()) || absl::IsUnimplemented(records.status()),
            "a refusal is kDataLoss or kUnimplemented");
    return;
  }
  for (const auto& [uid, grant] : records->grants) {
    for (const ContainerRequest& container : grant->request.containers) {
      Require(!container.slice || *container.slice < grant->slices.size(),
              "a container's slice exists");
    }
    const std::string line = EncodeGrant(*grant);
    const auto again = DecodeState(EncodeState(std::vector<absl::string_view>{line}, *records));
    Require(again.ok() && again->grants.at(uid)->request == grant->request,
            "a grant survives a round trip");
  }
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
