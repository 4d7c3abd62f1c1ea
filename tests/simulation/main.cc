// simulation FIRST_SEED COUNT: runs that many histories, and prints what happened in them.

#include <iostream>

#include "absl/strings/numbers.h"
#include "daemon/base/log.h"
#include "tests/sim/hardware/profiles.h"
#include "tests/simulation/history.h"

namespace accelslice::sim {
namespace {

int Simulate(const char* program, uint32_t first_seed, uint32_t count) {
  ConfigureLog(LogFormat::kText, LogLevel::kError);
  std::vector<std::unique_ptr<Vendor>> vendors;
  for (const std::string& model : ModelNames()) vendors.push_back(std::make_unique<Vendor>(model));
  Tally tally;
  for (uint32_t seed = first_seed; seed - first_seed < count; ++seed) {
    try {
      RunHistory(seed, vendors, tally);
    } catch (const std::exception& breach) {
      std::cerr << "seed " << seed << ", " << breach.what() << "\nreplay: " << program << ' '
                << seed << " 1\n";
      return 1;
    }
  }
  int64_t started = 0;
  for (const auto& [what, times] : tally) {
    std::cout << times << '\t' << what << '\n';
    if (what.starts_with("containers started")) started += times;
  }
  // A ledger that refused everything would keep every invariant.
  if (started >= tally["operations"] / 50) return 0;
  std::cerr << "too few containers started to show anything\n";
  return 1;
}

}  // namespace
}  // namespace accelslice::sim

int main(int argc, char** argv) {
  uint32_t first_seed = 0;
  uint32_t count = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &first_seed) || !absl::SimpleAtoi(argv[2], &count)) {
    std::cerr << "usage: simulation FIRST_SEED COUNT\n";
    return 2;
  }
  return accelslice::sim::Simulate(argv[0], first_seed, count);
}
