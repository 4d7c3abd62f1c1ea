#include "tests/sim/runtimes/workload.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <span>
#include <thread>
#include <vector>

namespace workload {
namespace {

int Fill(const std::function<int(void**)>& allocate, std::vector<void*>& held) {
  for (int count = 0; count < 2048; ++count) {
    void* allocation = nullptr;
    if (const int status = allocate(&allocation); status != 0) return status;
    held.push_back(allocation);
  }
  return 0;
}

size_t Race(const std::function<int(void**)>& allocate) {
  std::array<std::vector<void*>, 8> held;
  std::vector<std::jthread> threads;
  for (std::vector<void*>& own : held) threads.emplace_back(Fill, allocate, std::ref(own));
  threads.clear();
  size_t count = 0;
  for (const std::vector<void*>& own : held) count += own.size();
  return count;
}

int Run(const Calls& calls, std::span<char*> steps) {
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  sigprocmask(SIG_BLOCK, &go, nullptr);

  std::vector<void*> held;
  for (const std::string step : steps) {
    const std::string name = step.substr(step.find(':') + 1);
    int status = 0;
    if (step.starts_with("fill:")) {
      const size_t before = held.size();
      status = Fill(calls.allocate.at(name), held);
      std::cout << held.size() - before << " 0x" << std::hex << status << std::dec << std::endl;
    } else if (step.starts_with("race:")) {
      std::cout << Race(calls.allocate.at(name)) << std::endl;
    } else if (step.starts_with("drain:")) {
      for (; !held.empty(); held.pop_back()) status |= calls.free.at(name)(held.back());
      if (status != 0) return 1;
    } else if (step.starts_with("ask:")) {
      std::cout << calls.ask.at(name)() / kMib << std::endl;
    } else if (step.starts_with("count:")) {
      std::cout << calls.ask.at(name)() << std::endl;
    } else if (step.starts_with("do:")) {
      if (calls.act.at(name)() != 0) return 1;
    } else if (step.starts_with("use:")) {
      device = std::stoi(name);
      if (calls.act.at("hipSetDevice")() != 0) return 1;
    } else if (step == "close") {
      closefrom(STDERR_FILENO + 1);
    } else if (step == "wait") {
      sigwait(&go, &status);
    } else if (step != "fork") {
      std::cerr << "unknown step " << step << "\n";
      return 2;
    } else if (fork() != 0) {
      return wait(&status) > 0 && status == 0 ? 0 : 1;
    }
  }
  return 0;
}

}  // namespace
}  // namespace workload

int RunWorkload(int argc, char** argv) {
  if (argc < 2) return 2;
  workload::Calls calls;
  workload::AddCuda(argv[1], calls);
  workload::AddRocm(argv[1], calls);
#ifdef __x86_64__
  workload::AddLevelZero(argv[1], calls);
#endif
  return workload::Run(calls, {argv + 2, argv + argc});
}
