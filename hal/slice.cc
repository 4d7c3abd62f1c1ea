#include "hal/slice.h"

namespace accelslice {

absl::string_view Name(Enforcement enforcement) {
  switch (enforcement) {
    case Enforcement::kLibrary:
      return "library";
    case Enforcement::kRuntime:
      return "runtime";
    case Enforcement::kHardware:
      return "hardware";
    case Enforcement::kNone:
      break;
  }
  return "none";
}

std::string Describe(Mebibytes memory) {
  return memory.count() % 1024 == 0 ? absl::StrCat(memory.count() / 1024, " GiB")
                                    : absl::StrCat(memory.count(), " MiB");
}

std::string Describe(const Request& request) {
  if (!request.core_percent) return Describe(request.memory);
  return absl::StrCat(Describe(request.memory), " and ", *request.core_percent, "% of the cores");
}

}  // namespace accelslice
