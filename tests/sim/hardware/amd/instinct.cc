#include "tests/sim/hardware/amd/instinct.h"

#include "tests/sim/hardware/amd/kfd_card.h"

namespace accelslice::sim {
namespace {

constexpr int kVendorId = 0x1002;

}  // namespace

std::unique_ptr<Model> MakeMi210() {
  return std::make_unique<KfdCard>(KfdProduct{.name = "AMD Instinct MI210",
                                              .class_code = 0x038000,
                                              .gpu = {.vendor_id = kVendorId,
                                                      .device_id = 0x740f,
                                                      .gfx_target_version = 90010,
                                                      .compute_units = 104,
                                                      .xccs = 1,
                                                      .shader_engines = 8,
                                                      .cus_per_engine = 14,
                                                      .vram_bytes = uint64_t{65520} << 20,
                                                      .xgmi_weight = 15,
                                                      .hive_id = 0xc4a1720e5b3d9f10},
                                              .hive_per_socket = true,
                                              .idle_vram_bytes = uint64_t{11} << 20,
                                              .sensors = {{"temp1_label", "edge"},
                                                          {"temp1_input", "38000"},
                                                          {"temp2_label", "junction"},
                                                          {"temp2_input", "41000"},
                                                          {"temp3_label", "mem"},
                                                          {"temp3_input", "45000"},
                                                          {"power1_average", "42000000"},
                                                          {"power1_cap", "300000000"}}});
}

std::unique_ptr<Model> MakeMi300x() {
  return std::make_unique<KfdCard>(KfdProduct{.name = "AMD Instinct MI300X",
                                              .class_code = 0x120000,
                                              .gpu = {.vendor_id = kVendorId,
                                                      .device_id = 0x74a1,
                                                      .gfx_target_version = 90402,
                                                      .compute_units = 304,
                                                      .xccs = 8,
                                                      .shader_engines = 32,
                                                      .cus_per_engine = 10,
                                                      .vram_bytes = uint64_t{196592} << 20,
                                                      .xgmi_weight = 41,
                                                      .hive_id = 0xe6085d91a7c24b30},
                                              .idle_vram_bytes = 297771008,
                                              .aca_counters = true,
                                              .sensors = {{"temp2_label", "junction"},
                                                          {"temp2_input", "44000"},
                                                          {"temp3_label", "mem"},
                                                          {"temp3_input", "37000"},
                                                          {"power1_input", "135000000"},
                                                          {"power1_cap", "750000000"}}});
}

}  // namespace accelslice::sim
