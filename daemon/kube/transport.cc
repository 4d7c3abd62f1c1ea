#include "daemon/kube/transport.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "hal/files.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

constexpr auto kShortestBackoff = std::chrono::milliseconds(100);
constexpr auto kLongestBackoff = std::chrono::seconds(5);
constexpr auto kShortThrottle = std::chrono::seconds(3);
constexpr std::chrono::seconds kLongestRetryAfter(300);
constexpr int kTooManyRequests = 429;

absl::StatusCode CodeOf(int http_status) {
  switch (http_status) {
    case 401:
    case 403:
      return absl::StatusCode::kPermissionDenied;
    case 404:
      return absl::StatusCode::kNotFound;
    case 409:
      return absl::StatusCode::kAborted;
    case 410:
      return absl::StatusCode::kFailedPrecondition;
    case kTooManyRequests:
      return absl::StatusCode::kResourceExhausted;
    case 500:  // One object's fault, as when its webhook fails. Other calls must not back off.
      return absl::StatusCode::kInternal;
    default:
      return http_status >= 500 ? absl::StatusCode::kUnavailable
                                : absl::StatusCode::kInvalidArgument;
  }
}

// What the server says of a failure.
struct Failure {
  absl::Status status;
  // A disruption budget answers one eviction with 429, which says nothing of the server's load.
  bool by_budget = false;
};

Failure FailureOf(const HttpResponse& response) {
  if (response.code / 100 == 2) return {};
  try {
    nlohmann::json body = nlohmann::json::parse(response.body);
    return {ApiError(response.code, body.at("message")),
            body["details"]["causes"][0]["reason"] == "DisruptionBudget"};
  } catch (const nlohmann::json::exception&) {
    if (response.code != 500 || nlohmann::json::accept(response.body))
      return {ApiError(response.code, "")};
    // This is how `kubectl proxy` says that it cannot reach the server.
    const std::string cause(absl::StripAsciiWhitespace(response.body));
    return {absl::UnavailableError(ApiError(response.code, cause).message())};
  }
}

}  // namespace

absl::Status ApiError(int code, const std::string& message) {
  return {CodeOf(code), absl::StrCat("the API server answered ", code, message.empty() ? "" : ": ",
                                     message.substr(0, 500))};
}

Duration Jittered(Duration duration) {
  std::random_device random;
  return duration + duration / 1000 * (random() % 250);
}

absl::StatusOr<std::string> Transport::Send(HttpRequest request) {
  if (const MutexLock lock(mutex_); clock_.Now() < held_until_) return held_for_;
  // A missing token file must not read as a missing pod.
  if (const absl::Status added = AddCredentials(request); !added.ok()) {
    return absl::UnavailableError(added.message());
  }
  absl::StatusOr<std::string> body = Exchange(request);
  if (!absl::IsResourceExhausted(body.status()) || request.on_line) return body;
  Duration pause;
  {
    const MutexLock lock(mutex_);
    pause = held_until_ - clock_.Now();
  }
  if (pause <= Duration() || pause > kShortThrottle) return body;
  clock_.SleepFor(pause);
  return Exchange(request);
}

absl::Status Transport::AddCredentials(HttpRequest& request) const {
  request.path.insert(0, credentials_.path_prefix);
  request.headers = {"Accept: application/json", "User-Agent: accelslice",
                     request.method == "PATCH"
                         ? "Content-Type: application/strategic-merge-patch+json"
                         : "Content-Type: application/json"};
  std::string token = credentials_.token;
  if (!credentials_.token_file.empty()) {
    ASSIGN_OR_RETURN(token, ReadFile(credentials_.token_file, size_t{64} << 10));
  }
  absl::StripAsciiWhitespace(&token);
  if (!token.empty()) request.headers.push_back("Authorization: Bearer " + token);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Transport::Exchange(const HttpRequest& request) {
  absl::StatusOr<HttpResponse> response =
      Annotate(client_.Send(request),
               "no answer from the API server at " + credentials_.target.server.ToString());
  const Failure failure = response.ok() ? FailureOf(*response) : Failure{response.status()};
  const bool overloaded = absl::IsResourceExhausted(failure.status) && !failure.by_budget;
  // A watch that breaks says little of the server, which may just have been replaced.
  const bool away = absl::IsUnavailable(failure.status) && (response.ok() || !request.on_line);

  const MutexLock lock(mutex_);
  backoff_ = away || overloaded
                 ? std::clamp<Duration>(2 * backoff_, kShortestBackoff, kLongestBackoff)
                 : Duration();
  if (failure.status.ok()) return std::move(response->body);
  Duration pause = backoff_;
  if (pause > Duration() && response.ok() && response->retry_after) {
    pause =
        std::max<Duration>(pause, Jittered(std::min(*response->retry_after, kLongestRetryAfter)));
  }
  if (clock_.Now() + pause > held_until_) {
    held_until_ = clock_.Now() + pause;
    held_for_ = failure.status;
  }
  return failure.status;
}

}  // namespace accelslice
