// The files under /.sim that the Gaudi model, its stand-ins and tests share.
#pragma once

#include <string>

namespace accelslice::sim::gaudi {

// "old" makes the library write the structs of its earlier releases.
inline constexpr char kLayoutFile[] = "/.sim/gaudi/layout";
// The container state that the runtime gave to the hook, a line for each run.
inline constexpr char kHookLog[] = "/.sim/gaudi/hook.log";

// If there, holds the error that the library's function returns.
inline std::string RefusalFile(const std::string& symbol) { return "/.sim/gaudi/refuse/" + symbol; }

// `name` is "serial", "utilization", or "events", which counts the card's critical events. Every
// call about a card waits while its "firmware" is blocked.
inline std::string CardFile(const std::string& address, const std::string& name) {
  return "/.sim/gaudi/" + address + "/" + name;
}

}  // namespace accelslice::sim::gaudi
