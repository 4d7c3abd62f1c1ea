// What a command that changes one node works with.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/base/printable.h"
#include "daemon/kube/api.h"
#include "proto/status.pb.h"

namespace accelslice {

struct NodeAccess {
  template <typename... Pieces>
  void Say(const Pieces&... pieces) const {
    out << Printable(absl::StrCat(pieces...)) << std::endl;
  }

  Api& api;
  // kUnavailable while the daemon cannot be reached.
  std::function<absl::StatusOr<api::Status>()> fetch_status;
  Clock& clock;
  std::ostream& out;
};

// Those that an id or a PCI address names. An address names each partition of its card.
std::vector<api::Device> DevicesNamed(const std::string& name, const api::Status& status);
// The same, but none is kNotFound.
absl::StatusOr<std::vector<api::Device>> FindDevices(const std::string& name,
                                                     const api::Status& status);

}  // namespace accelslice
