// The P800 as HAMi knows it: a "vXPU" is a quarter, a half or all of a card.

#include "backends/kunlun/planner.h"

namespace accelslice::kunlun {

std::optional<HamiDevice> KunlunPlanner::Book(const Device& device,
                                              std::span<const Device> devices) const {
  // HAMi has these sizes built in.
  constexpr int kCardGib = 96;
  constexpr Mebibytes kQuarter = Mebibytes::FromGib(kCardGib / 4);
  constexpr Mebibytes kHalf = Mebibytes::FromGib(kCardGib / 2);
  if (device.nominal_gib != kCardGib) return std::nullopt;
  return HamiDevice{.kind = {.count_resource = "kunlunxin.com/vxpu",
                             .memory_resource = "kunlunxin.com/vxpu-memory",
                             .register_key = "hami.io/node-register-xpu",
                             .handshake_key = "hami.io/node-handshake-xpu",
                             .allocated_key = "hami.io/xpu-devices-allocated",
                             .pending_key = "hami.io/xpu-devices-to-allocate",
                             .config_heading = "kunlun:\n",
                             .config_entry = "  resourceCountName: kunlunxin.com/xpu\n"
                                             "  resourceVCountName: kunlunxin.com/vxpu\n"
                                             "  resourceVMemoryName: kunlunxin.com/vxpu-memory\n"},
                    .id = device.id.str(),
                    .type = "XPU",
                    .index = static_cast<int>(&device - devices.data()),
                    .max_containers = 4,
                    .memory = Mebibytes::FromGib(kCardGib),
                    .cores = 100,
                    .shapes = {{"", kQuarter, kQuarter}, {"", kHalf, kHalf}}};
}

}  // namespace accelslice::kunlun
