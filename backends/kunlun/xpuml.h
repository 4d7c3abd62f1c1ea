// The vendor's management library. It lists each physical and each virtual function as a device.
// A call whose symbol is missing, or that the card does not support, gives kUnimplemented.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/backend.h"
#include "hal/driver.h"
#include "hal/mebibytes.h"
#include "hal/pci.h"
#include "hal/shared_library.h"

namespace accelslice::kunlun {

// Not thread-safe.
class Xpuml {
 public:
  struct Memory {
    Mebibytes total;
    Mebibytes used;
  };

  // The host's directories that hold the vendor's libraries and no others.
  static std::vector<std::string> OwnDirectories(const Settings& settings);

  // Loads and initialises the library. It knows only the functions that exist at that moment.
  static absl::StatusOr<std::unique_ptr<Xpuml>> Open(const HostRoot& root,
                                                     const Settings& settings);
  Xpuml(const Xpuml&) = delete;
  Xpuml& operator=(const Xpuml&) = delete;
  ~Xpuml();

  // Missing symbols, and devices that could not be listed.
  const std::vector<Problem>& problems() const { return problems_; }
  bool Lists(const PciAddress& function) const { return handles_.contains(function); }

  absl::StatusOr<std::string> DriverVersion() const;
  absl::StatusOr<std::string> Serial(const PciAddress& function) const;
  absl::StatusOr<uint32_t> NodeNumber(const PciAddress& function) const;
  absl::StatusOr<uint32_t> MinorNumber(const PciAddress& function) const;
  absl::StatusOr<uint32_t> State(const PciAddress& function) const;
  absl::StatusOr<uint64_t> UncorrectedErrors(const PciAddress& function) const;
  absl::StatusOr<Memory> MemoryInfo(const PciAddress& function) const;
  absl::StatusOr<uint32_t> UtilizationPercent(const PciAddress& function) const;
  // By process id on the host, whichever namespace asks.
  absl::StatusOr<std::map<int, Mebibytes>> MemoryByProcess(const PciAddress& function) const;
  absl::StatusOr<uint32_t> Celsius(const PciAddress& function) const;
  // The unit depends on the chip.
  absl::StatusOr<uint32_t> Power(const PciAddress& function) const;
  absl::Status SetFunctionCount(const PciAddress& card, int count) const;

 private:
  explicit Xpuml(SharedLibrary library) : library_(std::move(library)) {}

  absl::Status ListDevices();
  template <typename... Args>
  absl::Status Call(const char* symbol, Args... args) const;
  template <typename... Args>
  absl::Status CallOn(const PciAddress& function, const char* symbol, Args... args) const;
  // For a call whose last argument receives its result.
  template <typename Result, typename... Args>
  absl::StatusOr<Result> Get(const PciAddress& function, const char* symbol, Args... args) const;

  SharedLibrary library_;
  bool initialized_ = false;
  std::map<PciAddress, void*> handles_;
  std::vector<Problem> problems_;
};

}  // namespace accelslice::kunlun
