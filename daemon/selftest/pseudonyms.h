// Replaces what identifies a machine. One serial or host name always gets the same stand-in, and
// stand-ins are counted out, so that nothing can be worked back from them. Pure.
#pragma once

#include <map>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "daemon/selftest/host_copy.h"
#include "hal/device.h"

namespace accelslice::selftest {

class Pseudonyms {
 public:
  // Finds the serials in the files and in the devices' ids.
  Pseudonyms(const HostCopy& copy, std::span<const Device> devices,
             std::span<const std::string> host_names);

  // Also replaces any UUID.
  std::string Replace(absl::string_view text);
  HostCopy Replace(const HostCopy& copy);

 private:
  void AddSerial(absl::string_view serial);
  // A driver may give one number in decimal here and in hexadecimal there.
  void AddNumber(uint64_t number);
  // Returns whether there are any.
  bool AddUuids(absl::string_view text);
  void AddSpellings(const std::string& serial, const std::string& stand_in);
  void AddHostName(absl::string_view name);

  std::string ReplaceSerials(absl::string_view text);
  std::string ReplaceHostNames(std::string text) const;

  std::map<std::string, std::string> serials_;
  int serial_count_ = 0;
  // In lower case. A name comes before the shorter ones that it starts with.
  std::map<std::string, std::string, std::greater<>> host_names_;
};

}  // namespace accelslice::selftest
