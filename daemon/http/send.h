// The HTTP client. Thread-safe.
#pragma once

#include "absl/status/statusor.h"
#include "daemon/http/call.h"

namespace accelslice {

// Makes the call on a connection of its own, and takes up to 32 MiB. It gives up after five
// seconds of silence, or on a body that is still arriving after five. Any code is a reply;
// kUnavailable says why there was none.
absl::StatusOr<HttpReply> SendHttp(const HttpCall& call);

}  // namespace accelslice
