// One session with libhlml, which knows the cards that were there when the session began. Not
// thread-safe.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "hal/backend.h"
#include "hal/device.h"
#include "hal/host_root.h"
#include "hal/shared_library.h"

namespace accelslice::gaudi {

class Hlml {
 public:
  struct Memory {
    Mebibytes total;
    Mebibytes used;
  };

  // The host's directory that should hold the library.
  static std::string Directory(const Settings& settings);
  // Fails only for what lasts: the file is missing, cannot be loaded, or cannot list cards.
  static absl::StatusOr<SharedLibrary> Load(const HostRoot& root, const Settings& settings);

  static absl::StatusOr<std::unique_ptr<Hlml>> Open(const SharedLibrary& library);
  Hlml(const Hlml&) = delete;
  Hlml& operator=(const Hlml&) = delete;
  ~Hlml();

  bool Lists(const PciAddress& card) const { return handles_.contains(card); }

  // Errors name the call. They are kUnimplemented if the symbol is missing or the card does not
  // support the call, and kUnavailable if the library has lost the card.
  absl::StatusOr<std::string> Serial(const PciAddress& card) const;
  absl::StatusOr<Memory> MemoryOf(const PciAddress& card) const;
  absl::StatusOr<double> UtilizationPercent(const PciAddress& card) const;
  absl::StatusOr<double> PowerWatts(const PciAddress& card) const;

  // Subscribes to the card's critical events, unless that has been done.
  absl::Status Watch(const PciAddress& card);
  // Adds the cards that have had a critical event since the last call. An event that names no card
  // counts for all.
  absl::Status TakeCriticalEvents(std::set<PciAddress>& cards) const;

 private:
  explicit Hlml(SharedLibrary library) : library_(std::move(library)) {}

  template <typename... Arguments>
  absl::Status Call(const char* symbol, Arguments... arguments) const;
  template <typename... Arguments>
  absl::Status Ask(const PciAddress& card, const char* symbol, Arguments... arguments) const;
  absl::StatusOr<PciAddress> AddressOf(void* handle) const;

  SharedLibrary library_;
  std::map<PciAddress, void*> handles_;
  void* event_set_ = nullptr;
  std::set<PciAddress> watched_;
};

}  // namespace accelslice::gaudi
