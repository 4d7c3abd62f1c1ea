#include "daemon/cluster/transport.h"

#include <algorithm>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "hal/status.h"
#include "httplib.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

constexpr auto kConnectTimeout = std::chrono::seconds(2);
constexpr auto kDeadline = std::chrono::seconds(5);
constexpr size_t kMaxReplyBytes = size_t{32} << 20;
constexpr int kTooManyRequests = 429;

struct Reply {
  int code = 0;
  int retry_after_seconds = 0;
  std::string body;
};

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

absl::Status StatusOf(const Reply& reply) {
  if (reply.code / 100 == 2) return absl::OkStatus();
  nlohmann::json status = nlohmann::json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  const bool explained = status.is_object() && status["message"].is_string();
  return {CodeOf(reply.code),
          absl::StrCat("the API server answered ", reply.code, explained ? ": " : "",
                       explained ? status["message"].get<std::string>().substr(0, 500) : "")};
}

// The address is taken apart here, because Debian 12's httplib cannot read an IPv6 one in a URL.
absl::StatusOr<std::unique_ptr<httplib::ClientImpl>> MakeClient(const Credentials& credentials) {
  absl::string_view address = credentials.origin;
  const bool plain = absl::ConsumePrefix(&address, "http://");
  absl::ConsumePrefix(&address, "https://");
  int port = 443;
  if (const size_t colon = address.find_last_of(":]");
      colon != address.npos && address[colon] == ':') {
    if (!absl::SimpleAtoi(address.substr(colon + 1), &port)) {
      return absl::InvalidArgumentError(credentials.origin + " has no valid port");
    }
    address = address.substr(0, colon);
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address, "["), "]"));
  if (plain) return std::make_unique<httplib::ClientImpl>(host, port);

  auto client = std::make_unique<httplib::SSLClient>(host, port, credentials.certificate_file,
                                                     credentials.key_file);
  if (!client->is_valid())
    return absl::InvalidArgumentError("the client certificate or its key is unusable");
  if (!credentials.ca_file.empty()) client->set_ca_cert_path(credentials.ca_file);
  client->enable_server_certificate_verification(true);
  return client;
}

absl::StatusOr<Reply> Exchange(const Credentials& credentials, httplib::Request request) {
  if (!credentials.token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string token, ReadFile(credentials.token_file, size_t{64} << 10));
    request.set_header("Authorization", absl::StrCat("Bearer ", absl::StripAsciiWhitespace(token)));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<httplib::ClientImpl> owner, MakeClient(credentials));
  httplib::ClientImpl& client = *owner;
  client.set_tcp_nodelay(true);
  client.set_connection_timeout(kConnectTimeout);
  client.set_read_timeout(kDeadline);
  client.set_write_timeout(kDeadline);

  Reply reply;
  const Clock::time_point deadline = Clock::now() + kDeadline;
  request.content_receiver = [&](const char* data, size_t size, auto /*offset*/, auto /*total*/) {
    reply.body.append(data, size);
    return reply.body.size() <= kMaxReplyBytes && Clock::now() < deadline;
  };
  const httplib::Result result = client.send(request);
  if (!result) {
    return absl::UnavailableError(absl::StrCat("no answer from the API server at ",
                                               credentials.origin, ": ",
                                               httplib::to_string(result.error())));
  }
  reply.code = result->status;
  if (!absl::SimpleAtoi(result->get_header_value("Retry-After"), &reply.retry_after_seconds)) {
    reply.retry_after_seconds = 1;
  }
  return reply;
}

}  // namespace

absl::StatusOr<std::string> Transport::Send(const std::string& method, const std::string& path,
                                            const std::string& body) {
  RETURN_IF_ERROR(CheckBackoff());
  httplib::Request request;
  request.method = method;
  request.path = credentials_.path_prefix + path;
  request.body = body;
  request.headers = {{"Accept", "application/json"}, {"User-Agent", "accelslice"}};
  if (!body.empty()) {
    request.set_header("Content-Type",
                       method == "PATCH" ? "application/merge-patch+json" : "application/json");
  }

  absl::StatusOr<Reply> reply = Exchange(credentials_, request);
  if (reply.ok() && reply->code == kTooManyRequests && reply->retry_after_seconds <= 2) {
    std::this_thread::sleep_for(std::chrono::seconds(reply->retry_after_seconds));
    reply = Exchange(credentials_, request);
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
  return Clock::now() < next_attempt_ ? outage_ : absl::OkStatus();
}

void Transport::NoteOutcome(const absl::Status& status) {
  const MutexLock lock(mutex_);
  outage_ = status;
  backoff_ =
      absl::IsUnavailable(status)
          ? std::clamp<Clock::duration>(2 * backoff_, std::chrono::milliseconds(100), kDeadline)
          : Clock::duration();
  next_attempt_ = Clock::now() + backoff_;
}

}  // namespace accelslice
