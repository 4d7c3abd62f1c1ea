// Asks a running daemon for its status. Fields that only a newer daemon knows are ignored.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "proto/status.pb.h"

namespace accelslice {

absl::StatusOr<api::Status> FetchStatusUnix(const std::string& path);
// Takes the addresses that HttpServer::ListenTcp takes; ":9410" means this host.
absl::StatusOr<api::Status> FetchStatusTcp(const std::string& host_port);

absl::Status CheckCordonReason(const std::string& reason);
// Cordons `device`, or without a reason lifts its cordon. Returns what the daemon did, as lines.
absl::StatusOr<std::string> PostCordon(const std::string& admin_socket, const std::string& device,
                                       const std::optional<std::string>& reason);

}  // namespace accelslice
