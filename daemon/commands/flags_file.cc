#include "daemon/commands/flags_file.h"

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "daemon/base/atomic_file.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// After it, each line is --NAME=VALUE, with C's escapes.
constexpr char kFirstLine[] = "version=1\n";
constexpr size_t kMaxBytes = size_t{128} << 10;

}  // namespace

absl::Status WriteFlagsFile(const std::string& path, const FlagValues& values) {
  std::string text = kFirstLine;
  for (const auto& [name, value] : values) {
    absl::StrAppend(&text, name, "=", absl::CEscape(value), "\n");
  }
  RETURN_IF_ERROR(MakeDirectories(std::filesystem::absolute(path).parent_path()));
  return WriteAtomically(path, text, 0644, Durability::kUntilReboot);
}

absl::StatusOr<FlagValues> ReadFlagsFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxBytes));
  const absl::Status garbled = absl::DataLossError(path + " is not a flags file of version 1");
  absl::string_view lines = text;
  if (!absl::ConsumePrefix(&lines, kFirstLine)) return garbled;
  FlagValues values;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const size_t equals = line.find('=');
    if (equals == absl::string_view::npos ||
        !absl::CUnescape(line.substr(equals + 1), &values[std::string(line.substr(0, equals))])) {
      return garbled;
    }
  }
  return values;
}

}  // namespace accelslice
