#include "backends/hook/cgroup_cap.h"

#include <strings.h>

#include <fstream>
#include <stdexcept>

namespace accelslice {
namespace {

// Empty if the process has none of version 2.
std::string CgroupOf(int pid) {
  std::ifstream lines("/proc/" + std::to_string(pid) + "/cgroup");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("0::")) return line.substr(3);
  }
  return "";
}

// The caps that lie below the file's limits, under the kernel's spelling of their regions.
std::map<std::string, uint64_t> Lower(const std::map<std::string, uint64_t>& caps,
                                      const std::string& file) {
  std::map<std::string, uint64_t> lower;
  std::ifstream lines(file);
  for (std::string listed, limit; lines >> listed >> limit;) {
    for (const auto& [region, bytes] : caps) {
      if (strcasecmp(region.c_str(), listed.c_str()) != 0) continue;
      if (limit == "max" || bytes < std::stoull(limit)) lower[listed] = bytes;
    }
  }
  return lower;
}

}  // namespace

void CapCgroup(const std::string& container, int pid, const std::map<std::string, uint64_t>& caps) {
  const std::string cgroup = CgroupOf(pid);
  const std::string file = "/sys/fs/cgroup" + cgroup + "/dmem.max";
  const std::map<std::string, uint64_t> lower = Lower(caps, file);
  if (lower.empty()) return;
  // Runtimes name a container's cgroup for it. A sandbox's also holds the pod's other containers.
  if (container.empty() || cgroup.find(container) == std::string::npos)
    throw std::runtime_error("the cgroup " + cgroup + " is not its own");

  bool refused = false;
  for (const auto& [region, bytes] : lower) {
    // Later kernels take only one region in a write.
    std::ofstream limits(file, std::ios::app);
    refused |= !(limits << region << ' ' << bytes << std::endl);
  }
  if (refused) throw std::runtime_error("cannot write " + file);
}

}  // namespace accelslice
