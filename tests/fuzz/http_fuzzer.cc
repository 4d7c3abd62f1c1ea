#include "absl/strings/str_split.h"
#include "daemon/status/routes.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

void Check(const std::string& request) {
  const RouteSources sources = {
      .status = [] { return api::Status(); },
      .ready = [] { return absl::OkStatus(); },
      .cordon =
          [&](const std::string& device, const std::optional<std::string>& reason) {
            Require(request.starts_with("POST /v1/"), "only a POST changes anything");
            return device + reason.value_or("");
          }};
  std::vector<std::string> words = absl::StrSplit(request, ' ');
  words.resize(2);
  const RouteResponse response = Route(sources, words[0], words[1]);
  Require(response.code >= 200 && !response.body.empty(), "every request gets a response");
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
