#include "daemon/kube/transport.h"

#include <algorithm>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "daemon/http/send.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

constexpr auto kShortestBackoff = std::chrono::milliseconds(100);
constexpr auto kLongestBackoff = std::chrono::seconds(5);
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
    case kTooManyRequests:
      return absl::StatusCode::kResourceExhausted;
    case 500:  // One object's fault, as when its webhook fails. Other calls must not back off.
      return absl::StatusCode::kInternal;
    default:
      return http_status >= 500 ? absl::StatusCode::kUnavailable
                                : absl::StatusCode::kInvalidArgument;
  }
}

absl::Status StatusOf(const HttpReply& reply) {
  if (reply.code / 100 == 2) return absl::OkStatus();
  nlohmann::json status = nlohmann::json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  const bool explained = status.is_object() && status["message"].is_string();
  return {CodeOf(reply.code),
          absl::StrCat("the API server answered ", reply.code, explained ? ": " : "",
                       explained ? status["message"].get<std::string>().substr(0, 500) : "")};
}

absl::StatusOr<HttpCall> CallTo(const Credentials& credentials) {
  HttpCall call = {.channel = credentials.tls ? HttpCall::Channel::kTls : HttpCall::Channel::kTcp,
                   .host = credentials.server.host,
                   .port = credentials.server.port,
                   .ca_file = credentials.ca_file,
                   .certificate_file = credentials.certificate_file,
                   .key_file = credentials.key_file,
                   .headers = {{"Accept", "application/json"}, {"User-Agent", "accelslice"}}};
  if (!credentials.token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string token, ReadFile(credentials.token_file, size_t{64} << 10));
    call.headers["Authorization"] = absl::StrCat("Bearer ", absl::StripAsciiWhitespace(token));
  }
  return call;
}

absl::StatusOr<HttpReply> Exchange(const Credentials& credentials, const std::string& method,
                                   const std::string& path, const std::string& body) {
  ASSIGN_OR_RETURN(HttpCall call, CallTo(credentials));
  call.method = method;
  call.path = credentials.path_prefix + path;
  call.body = body;
  if (!body.empty()) {
    call.headers["Content-Type"] =
        method == "PATCH" ? "application/merge-patch+json" : "application/json";
  }
  return Annotate(SendHttp(call),
                  "no answer from the API server at " + credentials.server.ToString());
}

}  // namespace

absl::StatusOr<std::string> Transport::Send(const std::string& method, const std::string& path,
                                            const std::string& body) {
  RETURN_IF_ERROR(CheckBackoff());
  absl::StatusOr<HttpReply> reply = Exchange(credentials_, method, path, body);
  if (reply.ok() && reply->code == kTooManyRequests) {
    int seconds = 0;
    if (!absl::SimpleAtoi(reply->retry_after, &seconds)) seconds = 1;
    if (seconds <= 2) {
      std::this_thread::sleep_for(std::chrono::seconds(seconds));
      reply = Exchange(credentials_, method, path, body);
    }
  }
  // A missing token file must not read as a missing pod.
  const absl::Status status =
      reply.ok() ? StatusOf(*reply) : absl::UnavailableError(reply.status().message());
  NoteOutcome(status);
  RETURN_IF_ERROR(status);
  return std::move(reply->body);
}

absl::Status Transport::CheckBackoff() {
  const MutexLock lock(mutex_);
  return SteadyClock::now() < next_attempt_ ? outage_ : absl::OkStatus();
}

void Transport::NoteOutcome(const absl::Status& status) {
  const MutexLock lock(mutex_);
  outage_ = status;
  backoff_ = absl::IsUnavailable(status)
                 ? std::clamp<Duration>(2 * backoff_, kShortestBackoff, kLongestBackoff)
                 : Duration();
  next_attempt_ = SteadyClock::now() + backoff_;
}

}  // namespace accelslice
