#include "backends/nvidia/processes.h"

#include <algorithm>
#include <chrono>
#include <vector>

namespace accelslice::nvidia {
namespace {

// More than the driver ever lists.
constexpr uint32_t kAmple = 1024;
constexpr std::chrono::seconds kSampledTime{5};

void AddUtilization(const Nvml& nvml, Handle card, std::map<int, Consumption>& processes) {
  const auto since = std::chrono::duration_cast<std::chrono::microseconds>(
      (std::chrono::system_clock::now() - kSampledTime).time_since_epoch());
  std::vector<ProcessSample> samples(kAmple);
  uint32_t count = kAmple;
  const absl::Status status =
      nvml.Call(kSampleProcesses, card, samples.data(), &count, since.count());
  // A process that has done nothing has no sample.
  if (!status.ok() && !absl::IsNotFound(status)) return;
  for (auto& [pid, used] : processes) used.utilization_percent = 0;
  samples.resize(status.ok() ? std::min(count, kAmple) : 0);
  std::ranges::sort(samples, {}, &ProcessSample::microseconds);
  for (const ProcessSample& sample : samples) {
    const auto process = processes.find(static_cast<int>(sample.pid));
    if (process == processes.end()) continue;
    process->second.utilization_percent = std::min<double>(sample.cores, 100);
  }
}

}  // namespace

bool SeesHostProcesses(const HostRoot& root) {
  // Linux always gives its first namespace this number, which serves where /proc is not mounted.
  constexpr char kFirstNamespace[] = "pid:[4026531836]";
  return HostRoot("/").LinkName("/proc/self/ns/pid").value_or("") ==
         root.LinkName("/proc/1/ns/pid").value_or(kFirstNamespace);
}

std::optional<std::map<int, Consumption>> MeasureProcesses(const Nvml& nvml, Handle card) {
  std::vector<ProcessInfo> listed(kAmple);
  uint32_t count = kAmple;
  if (!nvml.Call(kListProcesses, card, &count, listed.data()).ok()) return std::nullopt;
  listed.resize(std::min(count, kAmple));

  std::map<int, Consumption> processes;
  for (const ProcessInfo& process : listed) {
    Consumption& used = processes[static_cast<int>(process.pid)];
    if (process.used <= kMaxDeviceBytes) used.memory_used = Mebibytes::FromBytes(process.used);
  }
  if (!processes.empty()) AddUtilization(nvml, card, processes);
  return processes;
}

}  // namespace accelslice::nvidia
