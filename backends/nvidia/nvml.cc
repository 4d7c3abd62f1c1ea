#include "backends/nvidia/nvml.h"

namespace accelslice::nvidia {
namespace {

using enum absl::StatusCode;
constexpr ReturnCode kReturnCodes[] = {
    {2, kInvalidArgument, "invalid argument"},
    {3, kUnimplemented, "not supported"},
    {4, kPermissionDenied, "no permission"},
    {6, kNotFound, "not found"},
    {9, kFailedPrecondition, "the nvidia driver is not loaded"},
    {10, kDeadlineExceeded, "timed out"},
    {13, kUnimplemented, "not implemented"},
    {15, kUnavailable, "the card has fallen off the bus"},
    {16, kUnavailable, "the card needs a reset"},
    {17, kPermissionDenied, "access to the device nodes is blocked"},
    {18, kFailedPrecondition, "the library does not match the loaded driver; reboot"},
    {19, kFailedPrecondition, "it is in use"},
    {23, kResourceExhausted, "insufficient resources"},
};

}  // namespace

absl::StatusOr<std::unique_ptr<Nvml>> Nvml::Open(const SharedLibrary& library) {
  std::unique_ptr<Nvml> nvml(new Nvml(library));
  RETURN_IF_ERROR(nvml->Call(kInit));
  nvml->initialized_ = true;
  return nvml;
}

Nvml::~Nvml() {
  if (events_ != nullptr) Call(kFreeEventSet, events_).IgnoreError();
  if (initialized_) Call(kShutdown).IgnoreError();
}

absl::Status Nvml::WatchXids(Handle card) {
  if (events_ == nullptr) {
    ASSIGN_OR_RETURN(events_, Get(kCreateEventSet));
  }
  return Call(kRegisterEvents, card, kXidEvents, events_);
}

std::vector<Event> Nvml::TakeXids() const {
  // A failing card can report without end.
  constexpr size_t kMost = 1024;
  std::vector<Event> taken;
  for (Event event = {}; events_ != nullptr && taken.size() < kMost &&
                         Call(kAwaitEvent, events_, &event, /*milliseconds=*/0).ok();) {
    taken.push_back(event);
  }
  return taken;
}

absl::Status Nvml::Check(const char* symbol, int code) {
  return StatusOf(symbol, code, kReturnCodes);
}

absl::StatusOr<PciAddress> AddressOf(const absl::StatusOr<PciInfo>& info) {
  RETURN_IF_ERROR(info.status());
  return PciAddress::Parse(TextOf(info->bus_id));
}

}  // namespace accelslice::nvidia
