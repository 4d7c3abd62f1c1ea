// What Level Zero has gained since the headers that Debian 12 has.
#pragma once

#include <cstdint>

inline constexpr uint32_t kUsableMemoryType = 0x20041;

// ze_device_usablemem_size_ext_properties_t, which is chained to a device's properties.
struct UsableMemory {
  uint32_t stype = kUsableMemoryType;
  void* next = nullptr;
  uint64_t bytes = 0;
};
