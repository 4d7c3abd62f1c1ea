// HTTPS requests to the API server, each with a timeout and on a connection of its own. While the
// server is away, requests fail at once between attempts that back off to five seconds.
// Thread-safe.
#pragma once

#include <string>

#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "daemon/kube/credentials.h"

namespace accelslice {

class Transport {
 public:
  explicit Transport(Credentials credentials) : credentials_(std::move(credentials)) {}

  // Returns the reply's body. Errors are as api.h lists them. A 429 is tried once more after the
  // pause that it asks for, if that is short.
  absl::StatusOr<std::string> Send(const std::string& method, const std::string& path,
                                   const std::string& body = "");

 private:
  absl::Status CheckBackoff();
  void NoteOutcome(const absl::Status& status);

  const Credentials credentials_;
  Mutex mutex_;
  absl::Status outage_ ABSL_GUARDED_BY(mutex_);
  Duration backoff_ ABSL_GUARDED_BY(mutex_){};
  TimePoint next_attempt_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
