// Messages over the socket between the daemon and a worker.
#pragma once

#include "absl/status/status.h"
#include "daemon/base/clock.h"
#include "google/protobuf/message_lite.h"

namespace accelslice {

// Where a worker finds its end of the socket.
inline constexpr int kWorkerSocket = 3;

// Both give kDeadlineExceeded after `deadline`, and kUnavailable once the other end is closed.
absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message,
                         TimePoint deadline);
// kDataLoss for a message that is garbled or longer than 4 MiB.
absl::Status ReceiveMessage(int socket, google::protobuf::MessageLite& message, TimePoint deadline);

}  // namespace accelslice
