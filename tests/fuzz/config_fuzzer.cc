#include "backends/backends.h"
#include "daemon/config/config.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

void Check(const std::string& text) {
  static const std::vector<Backend> backends = AllBackends();
  const absl::StatusOr<Config> config =
      ParseConfig(text, backends, {"gpu-17", NodeLabels{{"pool", "training"}}});
  Require(config.ok() || absl::IsInvalidArgument(config.status()), "a refusal is kInvalidArgument");
  Require(!config.ok() || config->probe_interval.count() >= 10, "probes are at least 10 ms apart");
  Require(!config.ok() || ParseConfig(text, backends).ok(),
          "entries are checked alike on all nodes");
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
