#include "hal/device.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace accelslice {

DeviceId DeviceId::FromSerial(absl::string_view backend, absl::string_view serial) {
  std::string text = absl::StrCat(backend, "-", serial);
  std::ranges::replace_if(
      text, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '_'; }, '-');
  return DeviceId(std::move(text));
}

DeviceId DeviceId::FromAddress(absl::string_view backend, const PciAddress& address) {
  return FromSerial(backend, address.ToString());
}

DeviceId DeviceId::Partition(int index) const { return DeviceId(absl::StrCat(text_, "-p", index)); }

absl::string_view Name(Health::State state) {
  switch (state) {
    case Health::State::kHealthy:
      return "healthy";
    case Health::State::kUnhealthy:
      return "unhealthy";
    case Health::State::kUnknown:
      break;
  }
  return "unknown";
}

absl::string_view Name(Form form) {
  switch (form) {
    case Form::kWhole:
      return "whole";
    case Form::kSliced:
      return "sliced";
    case Form::kEither:
      break;
  }
  return "either";
}

}  // namespace accelslice
