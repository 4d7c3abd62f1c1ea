// A session with NVML. While one lasts, no card can be reset and the driver cannot be unloaded.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "backends/nvidia/nvml_abi.h"
#include "hal/pci.h"
#include "hal/shared_library.h"
#include "hal/status.h"
#include "hal/vendor_call.h"

namespace accelslice::nvidia {

// A call gives kUnimplemented if the library or the card lacks it, and kUnavailable if the card is
// lost or must be reset. Not thread-safe.
class Nvml {
 public:
  // It knows only the cards that the driver has at that moment.
  static absl::StatusOr<std::unique_ptr<Nvml>> Open(const SharedLibrary& library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  template <typename... Args>
  absl::Status Call(Action<Args...> action, std::type_identity_t<Args>... args) const {
    ASSIGN_OR_RETURN(const auto entry, library_.Function<int(Args...)>(action.symbol));
    return Check(action.symbol, entry(args...));
  }

  template <typename Result, typename... Args>
  absl::StatusOr<Result> Get(Query<Result, Args...> query,
                             std::type_identity_t<Args>... args) const {
    Result result = {};
    RETURN_IF_ERROR(Call(Action<Args..., Result*>{query.symbol}, args..., &result));
    return result;
  }

  template <typename TextAction, typename... Args>
  absl::StatusOr<std::string> GetText(TextAction action, Args... args) const {
    char text[kTextLength] = {};
    RETURN_IF_ERROR(Call(action, args..., text, kTextLength));
    return TextOf(text);
  }

  // A profile's instances or placements. The library does not check the room that it is given.
  template <typename Entry>
  absl::StatusOr<std::vector<Entry>> List(Action<Handle, uint32_t, Entry*, uint32_t*> action,
                                          Handle owner, uint32_t profile) const {
    constexpr uint32_t kAmple = 64;
    std::vector<Entry> entries(kAmple);
    uint32_t count = kAmple;
    RETURN_IF_ERROR(Call(action, owner, profile, entries.data(), &count));
    entries.resize(std::min(count, kAmple));
    return entries;
  }

  // From now on, TakeXids reports the card's.
  absl::Status WatchXids(Handle card);
  // Those since the last call. Does not wait.
  std::vector<Event> TakeXids() const;

 private:
  explicit Nvml(SharedLibrary library) : library_(std::move(library)) {}
  static absl::Status Check(const char* symbol, int code);

  SharedLibrary library_;
  bool initialized_ = false;
  Handle events_ = nullptr;
};

absl::StatusOr<PciAddress> AddressOf(const absl::StatusOr<PciInfo>& info);

}  // namespace accelslice::nvidia
