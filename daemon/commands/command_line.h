// What the program's two command lines share.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/match.h"

namespace accelslice {

inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

// As CLI11 takes them. It would read `--flag=` as `--flag`, and the next argument as its value.
inline std::vector<std::string> ReversedArguments(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    absl::string_view argument = argv[i];
    if (absl::StartsWith(argument, "--") && argument.find('=') == argument.size() - 1) {
      arguments.emplace_back();
      argument.remove_suffix(1);
    }
    arguments.emplace_back(argument);
  }
  return arguments;
}

}  // namespace accelslice
