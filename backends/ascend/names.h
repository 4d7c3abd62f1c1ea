// The names that the driver and the planner share.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace accelslice::ascend {

inline constexpr char kBackendName[] = "ascend";
inline constexpr char k910Resource[] = "huawei.com/Ascend910";
inline constexpr char k310PResource[] = "huawei.com/Ascend310P";
inline constexpr char k310Resource[] = "huawei.com/Ascend310";
inline constexpr char k950Resource[] = "huawei.com/npu";

// Where a container finds the driver, and the directories in it that programs load from.
inline constexpr char kUsualDirectory[] = "/usr/local/Ascend/driver";
inline constexpr const char* kLibraryDirectories[] = {"/lib64/common", "/lib64/driver"};

// Followed by a chip's number, and by a vNPU's id.
inline constexpr char kChipNode[] = "/dev/davinci";
inline constexpr char kVnpuNode[] = "/dev/vdavinci";

// A device's attributes.
inline constexpr char kChipName[] = "chip_name";  // As the driver spells it, such as "910B3".
inline constexpr char kVdie[] = "vdie";           // Absent if the chip has none.
inline constexpr char kVariant[] = "variant";     // Its row in models.cc, if any.
inline constexpr char kCardId[] = "card_id";
inline constexpr char kPhysicalId[] = "physical_id";

// Attributes of a 910C die.
inline constexpr char kModule[] = "module";               // Shared with one other die.
inline constexpr char kWholeModules[] = "whole_modules";  // Present if the settings require them.
inline constexpr char kDiePolicy[] = "die_policy";        // Absent if the driver does not tell.
// Its values: whether a container's libdcmi.so needs both dies of a module to see either.
inline constexpr char kUnionPolicy[] = "union";
inline constexpr char kIndependentPolicy[] = "independent";

// Attributes of a device and of a partition.
inline constexpr char kAiCores[] = "ai_cores";
inline constexpr char kAiCpus[] = "ai_cpus";

// Attributes of a slice and of a partition. A slice that is a whole chip has neither.
inline constexpr char kTemplate[] = "template";
// A vNPU's id less the first of its chip's range. Unlike the id, it survives a renumbering.
inline constexpr char kPlace[] = "place";

// A partition's attributes.
inline constexpr char kVnpuId[] = "vnpu_id";
inline constexpr char kVgroup[] = "vgroup";

// Such as "vnpu7-vir05_1c_16g".
inline std::string PartitionName(int64_t place, absl::string_view template_name) {
  return absl::StrCat("vnpu", place, "-", template_name);
}

}  // namespace accelslice::ascend
