// What the HTTP doors answer. Only a request's first line is read: no route needs a header or a
// body, and Range or Accept-Encoding would let a client multiply the work.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "proto/status.pb.h"

namespace accelslice {

struct RouteSources {
  std::function<api::Status()> status;
  std::function<absl::Status()> ready;
  // If set, serves POST /v1/cordon and /v1/uncordon, and returns a line for each device.
  std::function<absl::StatusOr<std::string>(const std::string& device,
                                            const std::optional<std::string>& reason)>
      cordon;
};

// The whole response, after which the connection closes.
std::string Respond(const RouteSources& sources, const std::string& request);

}  // namespace accelslice
