// The log: one line for each change of state. Thread-safe. Keeps spdlog's headers, which are slow
// to compile, out of the other files.
#pragma once

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace accelslice {

enum class LogFormat { kText, kJson };
enum class LogLevel { kDebug, kInfo, kWarning, kError };

// Sends lines of at least `level` to standard error. Call before any thread starts.
void ConfigureLog(LogFormat format, LogLevel level);

// Control characters in `message` are escaped, so it always stays one line.
void LogLine(LogLevel level, absl::string_view message);

template <typename... Pieces>
void Log(LogLevel level, const Pieces&... pieces) {
  LogLine(level, absl::StrCat(pieces...));
}

}  // namespace accelslice
