// Lists, makes and destroys a chip's vNPUs.
#pragma once

#include <map>
#include <string>

#include "backends/ascend/chips.h"
#include "hal/slice.h"

namespace accelslice::ascend {

// As Device::partitions holds them.
using Vnpus = std::map<std::string, Attributes>;

absl::StatusOr<Vnpus> ListVnpus(const Dcmi& dcmi, const Chip& chip);
// As Device::consumption_by_partition holds them.
std::map<std::string, Consumption> MeasureVnpus(const Dcmi& dcmi, const Chip& chip,
                                                const Vnpus& vnpus);

// These keep the contracts of Driver::CreatePartition and Driver::DestroyPartition.
absl::Status CreateVnpu(const HostRoot& root, const Dcmi& dcmi, const Chip& chip,
                        const Slice& slice);
absl::Status DestroyVnpu(const Dcmi& dcmi, const Chip& chip, const Slice& slice);

}  // namespace accelslice::ascend
