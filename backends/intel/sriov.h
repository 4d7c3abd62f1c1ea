// A card's SR-IOV controls. All state is in sysfs, so either change can be repeated, or undone by
// the other, after a crash at any point.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/host_root.h"
#include "hal/pci.h"
#include "hal/slice.h"

namespace accelslice::intel {

// A PCI function's render node, then its card node. Empty until its driver has made a render node.
std::vector<std::string> DrmNodes(const HostRoot& root, const std::string& function_directory);

struct QuotaFiles;

class Sriov {
 public:
  // `root` must outlive this object.
  Sriov(const HostRoot& root, const PciAddress& card);

  // How many functions the driver can give a memory quota and device nodes.
  int64_t Limit() const;
  bool ManuallyProvisioned() const;
  // The split that the card has, finished or not, as Device::partitions holds it.
  absl::StatusOr<std::map<std::string, Attributes>> Partitions() const;

  // Splits the card into functions like `slice`'s. A split that fails is undone.
  absl::Status Split(const Slice& slice) const;
  // Undoes as much of that split as was made, and leaves any other alone.
  absl::Status Join(const Slice& slice) const;

 private:
  // `function` counts from 0.
  std::string QuotaPath(int64_t function, const std::string& file) const;
  absl::Status Set(const std::string& path, int64_t value) const;
  absl::StatusOr<int64_t> Count() const;
  // The memory quotas that are not zero, by function.
  absl::StatusOr<std::map<int64_t, int64_t>> MemoryQuotas() const;
  // Whether the card has functions or quotas that Split(slice) would not have made.
  absl::StatusOr<bool> TakenByOther(const Slice& slice) const;
  absl::Status WriteQuotas(const Slice& slice, bool clear) const;
  absl::Status Enable(const Slice& slice) const;
  absl::Status Undo(const Slice& slice) const;

  const HostRoot& root_;
  PciAddress card_;
  const QuotaFiles* files_ = nullptr;  // Null if the driver has no quotas.
  std::string directory_;              // Holds "pf" and a "vf<n>" for each function.
};

}  // namespace accelslice::intel
