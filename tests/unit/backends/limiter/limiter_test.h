// The limiter, as the daemon lays it out, preloaded into programs that have no other environment.
#pragma once

#include "absl/strings/str_split.h"
#include "backends/backends.h"
#include "daemon/cdi/limiter_files.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/process.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {

inline constexpr Mebibytes kCap(8);
inline const LimiterShare kOneSlice[] = {{.cap = kCap}};

#ifdef __x86_64__
inline constexpr bool kHasLevelZero = true;
#else
inline constexpr bool kHasLevelZero = false;
#endif
inline constexpr char kNoLevelZero[] = "Debian has Level Zero's loader only for x86-64";

// Whether the test programs have this function or query.
inline bool IsBuilt(const std::string& name) { return kHasLevelZero || !name.starts_with("ze"); }

class Limiter : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(copies_.Provide(directory_, kOneSlice)); }

  // `command` starts with a program's path, or its name among the test programs.
  std::unique_ptr<sim::Process> Start(const std::string& command, bool limited = true) {
    std::vector<std::string> words = absl::StrSplit(command, ' ');
    if (!command.starts_with('/')) words[0].insert(0, RUNTIMES_DIR "/");
    words.insert(words.begin(), {"/usr/bin/env", "-i",
                                 "ZE_ENABLE_ALT_DRIVERS=" RUNTIMES_DIR "/libze_intel_gpu.so.1"});
    if (limited) words.insert(words.begin() + 2, "LD_PRELOAD=" + directory_ + "/limiter.so");
    return sim::Process::Start(words).value();
  }

  std::string Run(const std::string& command, bool limited = true) {
    const auto process = Start(command, limited);
    EXPECT_EQ(process->Wait().value(), 0) << command << ": " << process->Log();
    return process->Output();
  }

  std::unique_ptr<sim::Process> Hold(const std::string& command) {
    auto process = Start(command + " wait");
    EXPECT_OK(sim::Await("the workload's output", [&] { return !process->Output().empty(); }));
    return process;
  }

  // Each way for a program to reach the named function.
  static std::vector<std::string> Routes(const std::string& name) {
    std::vector<std::string> routes = {"workload_linked linked", "workload_linked dlsym",
                                       "workload_wheel linked", "workload_wheel dlsym"};
    if (name.starts_with("hip")) routes.push_back("workload_wheel proc-address");
    if (name.starts_with("cu"))
      routes.insert(routes.end(),
                    {"workload_wheel proc-address", "workload_wheel old-proc-address"});
    if (name.starts_with("ze"))
      routes.insert(routes.end(), {"workload_wheel table", "workload_wheel driver-table"});
    return routes;
  }

  // `refusal` is the status with which the runtime says that it is out of memory.
  void ExpectStopAtTheCap(const std::string& allocate, const std::string& free,
                          const std::string& refusal) {
    for (const std::string& route : Routes(allocate)) {
      const std::string command =
          absl::StrCat(route, " fill:", allocate, " drain:", free, " fill:", allocate);
      EXPECT_EQ(Run(command), absl::StrCat("8 ", refusal, "\n8 ", refusal, "\n")) << command;
      EXPECT_EQ(Run(command, /*limited=*/false), "2048 0x0\n2048 0x0\n") << command;
    }
  }

  void ExpectReportOfTheSlice(const std::string& query) {
    for (const std::string& route : Routes(query)) {
      const std::string command =
          absl::StrCat(route, " ask:", query, " fill:hipMalloc ask:", query);
      EXPECT_EQ(Run(command), query.ends_with("free") ? "8\n8 0x2\n0\n" : "8\n8 0x2\n8\n")
          << command;
      EXPECT_EQ(Run(command, /*limited=*/false), "65536\n2048 0x0\n65536\n") << command;
    }
  }

  FileTree tree_;
  std::string directory_ = tree_.Path("/container");
  LimiterCopies copies_{LimiterImages(), tree_.Path("/copies")};
};

}  // namespace accelslice
