// Measures the daemon from outside, beside a plugin that does nothing, and prints one table.
// It fails only if it cannot measure: a missed target is a result.
#include <cstdlib>
#include <functional>
#include <iostream>
#include <set>

#include "CLI/CLI.hpp"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "tests/bench/scenarios.h"

namespace accelslice::sim {
namespace {

constexpr char kColumns[] = "%-52s %12s %12s %12s  %s\n";

void Print(const Row& row) {
  const auto cell = [&](std::optional<double> value) {
    const int decimals = *row.unit == '\0' ? 0 : 3;
    return value ? absl::StrFormat("%.*f %-3s", decimals, *value, row.unit) : "";
  };
  const char* verdict = row.figure <= row.target ? "met" : "missed";
  std::cout << absl::StrFormat(kColumns, row.name, cell(row.figure), cell(row.baseline),
                               cell(row.target), row.target ? verdict : "")
            << std::flush;
}

int Main(int argc, char** argv) {
  const std::vector<std::pair<std::string, std::function<Rows()>>> scenarios = {
      {"start", MeasureStart},   {"restart", MeasureRestart},   {"allocate", MeasureAllocate},
      {"group", MeasureGroups},  {"prestart", MeasurePreStart}, {"vanish", MeasureVanishing},
      {"memory", MeasureMemory}, {"idle", MeasureIdle},         {"growth", MeasureGrowth},
      {"lines", CountLines}};

  std::set<std::string> selected;
  CLI::App app("Measures accelslice on simulated nodes", "daemon_bench");
  app.add_option("--rows", selected, "Measure only these, separated by commas")
      ->delimiter(',')
      ->check(CLI::IsMember(scenarios));
  CLI11_PARSE(app, argc, argv);

  // The stand-in kubelet's time is part of the figures, and this debugging aid is none of its work.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // sysfs, cgroups and CDI files are in memory on a real node too. ChartNode moves the state out.
  setenv("TMPDIR", "/dev/shm", /*overwrite=*/1);
  std::cout << absl::StrFormat(kColumns, "", "figure    ", "baseline    ", "target    ", "");
  int exit_status = 0;
  for (const auto& [name, measure] : scenarios) {
    if (!selected.empty() && !selected.contains(name)) continue;
    if (const Rows rows = measure(); rows.ok()) {
      for (const Row& row : *rows) Print(row);
    } else {
      std::cerr << "cannot measure " << name << ": " << rows.status().message() << '\n';
      exit_status = 1;
    }
  }
  return exit_status;
}

}  // namespace
}  // namespace accelslice::sim

int main(int argc, char** argv) { return accelslice::sim::Main(argc, argv); }
