#include "tests/sim/hardware/hygon/dcu.h"

#include "tests/sim/hardware/amd/kfd_card.h"

namespace accelslice::sim {
namespace {

class Dcu : public KfdCard {
 public:
  using KfdCard::KfdCard;

  void Install(Tree& tree, const Slot& slot) const override {
    tree.MakeDevice("/dev/mkfd");
    tree.Write("/sys/module/hycu/version", "6.3.8");
    for (const char* directory : {"/opt/hyhal/lib", "/opt/dtk/lib", "/etc/vdev"}) {
      tree.MakeDirectory(directory);
    }
    KfdCard::Install(tree, slot);
  }
};

}  // namespace

std::unique_ptr<Model> MakeK100() {
  return std::make_unique<Dcu>(KfdProduct{
      .name = "K100_AI",
      .driver = "hycu",
      .class_code = 0x0b4000,
      .gpu = {.vendor_id = 0x1d94,
              .device_id = 0x6210,
              .gfx_target_version = 90208,
              .compute_units = 120,
              .xccs = 1,
              .shader_engines = 8,
              .cus_per_engine = 16,
              .vram_bytes = uint64_t{65520} << 20},
      .idle_vram_bytes = uint64_t{2} << 20,
      .sensors = {
          {"temp1_label", "edge"}, {"temp1_input", "49000"}, {"power1_average", "105000000"}}});
}

}  // namespace accelslice::sim
