#include "proto/hal_codec.h"

namespace accelslice {
namespace {

using WireAttributes = google::protobuf::Map<std::string, std::string>;

static_assert(static_cast<int>(Enforcement::kLibrary) == wire::Slice::LIBRARY &&
              static_cast<int>(Enforcement::kRuntime) == wire::Slice::RUNTIME &&
              static_cast<int>(Enforcement::kHardware) == wire::Slice::HARDWARE);

WireAttributes ToMap(const Attributes& attributes) {
  return {attributes.all().begin(), attributes.all().end()};
}

Attributes FromMap(const WireAttributes& message) {
  Attributes attributes;
  for (const auto& [key, value] : message) attributes.Set(key, value);
  return attributes;
}

}  // namespace

wire::Slice ToWire(const Slice& slice) {
  wire::Slice message;
  message.set_device(slice.device.str());
  message.set_memory_mib(static_cast<int32_t>(slice.memory.count()));
  message.set_core_percent(slice.core_percent);
  message.set_memory_enforcement(static_cast<wire::Slice::Enforcement>(slice.memory_enforcement));
  message.set_core_enforcement(static_cast<wire::Slice::Enforcement>(slice.core_enforcement));
  message.set_carving(slice.carving);
  *message.mutable_attributes() = ToMap(slice.attributes);
  return message;
}

Slice FromWire(const wire::Slice& message) {
  return {.device = DeviceId(message.device()),
          .memory = Mebibytes(message.memory_mib()),
          .core_percent = message.core_percent(),
          .memory_enforcement = static_cast<Enforcement>(message.memory_enforcement()),
          .core_enforcement = static_cast<Enforcement>(message.core_enforcement()),
          .carving = message.carving(),
          .attributes = FromMap(message.attributes())};
}

}  // namespace accelslice
