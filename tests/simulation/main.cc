// simulation FIRST_SEED COUNT [serial|concurrent]: runs that many histories of the one kind, or of
// both, and prints what happened in them.

#include <array>
#include <iostream>

#include "absl/strings/numbers.h"
#include "daemon/base/log.h"
#include "tests/sim/hardware/profiles.h"
#include "tests/simulation/concurrent_history.h"
#include "tests/simulation/history.h"

namespace accelslice::sim {
namespace {

struct Kind {
  std::string_view name;
  decltype(&RunHistory) run;
};

constexpr std::array<Kind, 2> kKinds = {
    {{"serial", RunHistory}, {"concurrent", RunConcurrentHistory}}};

bool Simulate(const char* program, const Kind& kind, uint32_t first_seed, uint32_t count) {
  std::vector<std::unique_ptr<Vendor>> vendors;
  for (const std::string& model : ModelNames()) vendors.push_back(std::make_unique<Vendor>(model));
  Tally tally;
  for (uint32_t seed = first_seed; seed - first_seed < count; ++seed) {
    try {
      kind.run(seed, vendors, tally);
    } catch (const std::exception& breach) {
      std::cerr << "seed " << seed << ", " << breach.what() << "\nreplay: " << program << ' '
                << seed << " 1 " << kind.name << '\n';
      return false;
    }
  }
  std::cout << kind.name << " callers:\n";
  int64_t started = 0;
  for (const auto& [what, times] : tally) {
    std::cout << times << '\t' << what << '\n';
    if (what.starts_with("containers started")) started += times;
  }
  // A ledger that refused everything would keep every invariant.
  if (started >= tally["operations"] / 50 && tally["pods started"] > 0 &&
      tally["claims started"] > 0)
    return true;
  std::cerr << "too few containers started to show anything\n";
  return false;
}

int Main(int argc, char** argv) {
  std::vector<Kind> kinds(kKinds.begin(), kKinds.end());
  if (argc == 4) std::erase_if(kinds, [&](const Kind& kind) { return kind.name != argv[3]; });
  uint32_t first_seed = 0;
  uint32_t count = 0;
  if (argc < 3 || argc > 4 || kinds.empty() || !absl::SimpleAtoi(argv[1], &first_seed) ||
      !absl::SimpleAtoi(argv[2], &count)) {
    std::cerr << "usage: simulation FIRST_SEED COUNT [serial|concurrent]\n";
    return 2;
  }
  ConfigureLog(LogFormat::kText, LogLevel::kError);
  for (const Kind& kind : kinds) {
    if (!Simulate(argv[0], kind, first_seed, count)) return 1;
  }
  return 0;
}

}  // namespace
}  // namespace accelslice::sim

int main(int argc, char** argv) { return accelslice::sim::Main(argc, argv); }
