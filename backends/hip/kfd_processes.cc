#include "backends/hip/kfd_processes.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backends/hip/names.h"

namespace accelslice::hip {
namespace {

using ProcessesByGpu = std::map<int64_t, std::map<int, Consumption>>;

// A process has a file for each GPU that it may open, whether or not it uses that one. Empty if the
// driver keeps no such files.
std::optional<ProcessesByGpu> ReadMemory(const HostRoot& root) {
  const auto processes = root.List(kKfdProcesses);
  if (!processes.ok()) return std::nullopt;
  ProcessesByGpu users;
  bool has_files = false;
  for (const std::string& process : *processes) {
    const std::string folder = absl::StrCat(kKfdProcesses, "/", process);
    for (const std::string& file :
         root.List(folder, "vram_").value_or(std::vector<std::string>())) {
      int pid = 0;
      int64_t gpu_id = 0;
      if (!absl::SimpleAtoi(process, &pid) ||
          !absl::SimpleAtoi(absl::StripPrefix(file, "vram_"), &gpu_id)) {
        continue;
      }
      has_files = true;
      const absl::StatusOr<int64_t> bytes = root.ReadNumber(absl::StrCat(folder, "/", file));
      // The kernel's count can fall below zero, and then says nothing. Any other error means that
      // the process has ended.
      if (bytes.ok() ? *bytes == 0 : !absl::IsDataLoss(bytes.status())) continue;
      Consumption& consumption = users[gpu_id][pid];
      if (bytes.value_or(0) > 0 && *bytes <= kMaxDeviceBytes) {
        consumption.memory_used = Mebibytes::FromBytes(*bytes);
      }
    }
  }
  if (!has_files && !processes->empty()) return std::nullopt;
  return users;
}

// Holds how many CUs the process's waves fill at that instant. Only gfx9 chips have it.
std::string OccupancyFile(const Device& device, int pid) {
  return absl::StrCat(kKfdProcesses, "/", pid, "/stats_", device.attributes.Text(kGpuId),
                      "/cu_occupancy");
}

bool CanSample(const Device& device) {
  return device.consumption_by_process && device.health.healthy() && device.cores > 0;
}

}  // namespace

KfdProcesses::KfdProcesses(const HostRoot& root)
    : root_(root), samplers_([root](const PciAddress& /*card*/, const Files& files) {
        CusByFile samples;
        for (const std::string& file : files) {
          if (const int64_t cus = root.ReadNumber(file).value_or(-1); cus >= 0) samples[file] = cus;
        }
        return samples;
      }) {}

void KfdProcesses::Measure(std::vector<Device>& devices) {
  if (devices.empty()) return;
  std::optional<ProcessesByGpu> users = ReadMemory(root_);
  if (!users) return;
  for (Device& device : devices) {
    const int64_t gpu_id = device.attributes.Number(kGpuId);
    if (gpu_id != 0) device.consumption_by_process = (*users)[gpu_id];
  }
  SampleOccupancy(devices);
}

void KfdProcesses::SampleOccupancy(std::vector<Device>& devices) {
  std::map<PciAddress, Files> files;
  for (const Device& device : devices) {
    if (!CanSample(device)) continue;
    for (const auto& [pid, consumption] : *device.consumption_by_process) {
      files[device.pci_address].push_back(OccupancyFile(device, pid));
    }
  }
  if (files.empty()) return;

  std::map<PciAddress, CusByFile> answers = samplers_.Run(files);
  for (Device& device : devices) {
    if (!CanSample(device)) continue;
    const CusByFile& samples = answers[device.pci_address];
    for (auto& [pid, consumption] : *device.consumption_by_process) {
      const auto cus = samples.find(OccupancyFile(device, pid));
      if (cus == samples.end()) continue;
      consumption.utilization_percent =
          std::min(100.0, 100.0 * static_cast<double>(cus->second) / device.cores);
    }
  }
}

}  // namespace accelslice::hip
