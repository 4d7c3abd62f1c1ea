// A vDCU is a file that tells Hygon's runtime which CUs and how much memory of a DCU to use.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hal/mebibytes.h"
#include "hal/pci.h"

namespace accelslice::hip {

inline constexpr int kMaxVdcusPerCard = 4;
inline constexpr int kMaxVdcuCus = 128;

struct Vdcu {
  // Ascending, and below kMaxVdcuCus. Empty for a vDCU that shares all the CUs.
  std::vector<int> cus;
  Mebibytes memory;
  int pipe = 0;  // Of two vDCUs on one pipe of a card, the later gets no device.
};

// The path and the content of the file for a container's DCU of that index. The runtime rejects a
// file whose name and vdev_id disagree. That id need not be unique on the host.
std::string ContainerVdcuPath(int index);
std::string FormatVdcu(const PciAddress& card, const Vdcu& vdcu, int index);

// Apart from ParseVdcu, so that a garbled file can still be blamed on its card.
absl::StatusOr<PciAddress> ParseVdcuCard(absl::string_view text);
absl::StatusOr<Vdcu> ParseVdcu(absl::string_view text);

}  // namespace accelslice::hip
