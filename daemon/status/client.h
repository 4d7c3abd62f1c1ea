// Asks a running daemon for its status. Fields that only a newer daemon knows are ignored.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "proto/status.pb.h"

namespace accelslice {

// kDataLoss unless `json` is what /v1/status answers.
absl::StatusOr<api::Status> ParseStatus(const std::string& json);

absl::StatusOr<api::Status> FetchStatusUnix(const std::string& path);
// Takes the addresses that HttpServer::ListenTcp takes; ":9410" means this host.
absl::StatusOr<api::Status> FetchStatusTcp(const std::string& host_port);

absl::Status CheckCordonReason(const std::string& reason);
// Cordons `device`, or without a reason lifts its cordon. Returns what the daemon did, as lines.
absl::StatusOr<std::string> PostCordon(const std::string& admin_socket, const std::string& device,
                                       const std::optional<std::string>& reason);
// Has the daemon forget a missing device. Returns what it did, as lines.
absl::StatusOr<std::string> PostDismiss(const std::string& admin_socket, const std::string& device);

}  // namespace accelslice
