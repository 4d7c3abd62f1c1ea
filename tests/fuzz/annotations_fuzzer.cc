#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "daemon/deviceplugin/hami/annotations.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

// A refusal ends up in logs and events.
bool Accepted(const absl::Status& status) {
  Require(status.ok() || absl::IsInvalidArgument(status), "a refusal is kInvalidArgument");
  Require(
      status.message().size() < 400 && std::ranges::all_of(status.message(), absl::ascii_isprint),
      "a refusal is one short printable line");
  return status.ok();
}

void CheckChoices(absl::string_view text) {
  const auto containers = ParseChoices(text);
  if (!Accepted(containers.status())) return;
  std::string again;
  for (const std::vector<Choice>& choices : *containers) {
    absl::StrAppend(&again, again.empty() ? "" : ";");
    for (const Choice& choice : choices) {
      absl::StrAppend(&again, &choice == choices.data() ? "" : ":", choice.id, ",", choice.type,
                      ",", choice.memory.count(), ",", choice.cores);
    }
  }
  Require(ParseChoices(again) == containers, "choices survive a round trip");
}

void CheckLock(absl::string_view text) {
  const absl::StatusOr<NodeLock> lock = ParseLock(text);
  if (!Accepted(lock.status())) return;
  Require(lock->name_space.empty() == lock->pod.empty(), "a lock names its owner fully or not");
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view text(reinterpret_cast<const char*>(data), size);
  accelslice::CheckChoices(text);
  accelslice::CheckLock(text);
  accelslice::Accepted(accelslice::ParseShapes(text).status());
  return 0;
}
