#include "daemon/ledger/split_records.h"

#include <algorithm>
#include <array>

#include "hal/status.h"

namespace accelslice {

absl::Status SplitRecords::Save(const Records& records, Write write) {
  // A write that failed may have left a grant in one part, on a device that the other now takes.
  std::array order = {FrontEnd::kDevicePlugin, FrontEnd::kDra};
  if (!saved_.contains(order.back())) std::ranges::reverse(order);
  for (const FrontEnd front_end : order) {
    Records part = records.Of(front_end);
    if (saved_.contains(front_end) && saved_.at(front_end) == part) continue;
    saved_.erase(front_end);
    RETURN_IF_ERROR(write(front_end, part));
    saved_[front_end] = std::move(part);
  }
  return absl::OkStatus();
}

}  // namespace accelslice
