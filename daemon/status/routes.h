// What the HTTP servers answer. No route reads a header or a body: Range or Accept-Encoding would
// let a client multiply the work.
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
  std::function<absl::Status()> live = absl::OkStatus;
  // If set, serves POST /v1/cordon and /v1/uncordon, and returns what was done, as lines.
  std::function<absl::StatusOr<std::string>(const std::string& device,
                                            const std::optional<std::string>& reason)>
      cordon;
  // Likewise for POST /v1/dismiss.
  std::function<absl::StatusOr<std::string>(const std::string& device)> dismiss;
};

struct RouteResponse {
  int code = 0;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

// `target` is a path with its query. HEAD comes as GET.
RouteResponse Route(const RouteSources& sources, absl::string_view method,
                    absl::string_view target);

}  // namespace accelslice
