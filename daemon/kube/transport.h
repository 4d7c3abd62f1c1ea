// Requests to the API server. While it is away, they fail at once between attempts that back off to
// five seconds, and after a Retry-After they fail at once until that time. Thread-safe.
#pragma once

#include <string>

#include "daemon/kube/credentials.h"

namespace accelslice {

// The status for an HTTP code, as api.h lists them, with the server's `message` if it gave one.
absl::Status ApiError(int code, const std::string& message);

// Up to a quarter longer, so that a cluster's nodes do not all come back at once.
Duration Jittered(Duration duration);

class Transport {
 public:
  Transport(Credentials credentials, Clock& clock)
      : credentials_(std::move(credentials)), client_(credentials_.target), clock_(clock) {}

  // Returns the reply's body. A 429 is tried once more after the pause that it asks for, if that is
  // short.
  absl::StatusOr<std::string> Send(HttpRequest request);

 private:
  absl::Status AddCredentials(HttpRequest& request) const;
  // Holds later calls back for as long as the outcome calls for.
  absl::StatusOr<std::string> Exchange(const HttpRequest& request);

  const Credentials credentials_;
  HttpClient client_;
  Clock& clock_;
  Mutex mutex_;
  absl::Status held_for_ ABSL_GUARDED_BY(mutex_);
  TimePoint held_until_ ABSL_GUARDED_BY(mutex_);
  Duration backoff_ ABSL_GUARDED_BY(mutex_){};
};

}  // namespace accelslice
