// The report: a tar archive, compressed with gzip, that unpacks to a host root. The file
// selftest.json at its top has the format's version, the findings and the devices.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/selftest/finding.h"
#include "daemon/selftest/host_copy.h"
#include "hal/device.h"
#include "hal/files.h"

namespace accelslice::selftest {

inline constexpr int kReportVersion = 1;

struct Results {
  std::string release;  // Of accelslice.
  bool wrote = false;
  std::vector<Finding> findings;
  std::vector<Device> devices;
};

// Replaces serials, UUIDs and `host_names` in all that it writes.
absl::Status WriteReport(const FileDescriptor& file, Results results, const HostCopy& copy,
                         const std::vector<std::string>& host_names);

}  // namespace accelslice::selftest
