#include "daemon/status/client.h"

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "daemon/base/http_client.h"
#include "daemon/base/tcp_endpoint.h"
#include "daemon/base/unix_socket.h"
#include "google/protobuf/util/json_util.h"
#include "hal/files.h"
#include "hal/status.h"
#include "hal/utf8.h"

namespace accelslice {
namespace {

absl::StatusOr<HttpResponse> Send(const HttpTarget& target, const HttpRequest& request,
                                  const std::string& address) {
  absl::StatusOr<HttpResponse> reply = HttpClient(target).Send(request);
  if (!absl::IsUnavailable(reply.status())) return reply;
  return absl::UnavailableError(absl::StrCat("no answer from ", address, " (",
                                             reply.status().message(),
                                             "); the daemon may not be running"));
}

absl::StatusOr<HttpTarget> AdminTarget(const std::string& path) {
  RETURN_IF_ERROR(UnixAddress(path).status());
  // libcurl does not say why a connection failed.
  if (access(path.c_str(), W_OK) != 0) {
    const absl::Status error = ErrnoError("connect to", path);
    return absl::Status(error.code(),
                        absl::StrCat(error.message(), absl::IsPermissionDenied(error)
                                                          ? "; run as root"
                                                          : "; the daemon may not be running"));
  }
  return HttpTarget{.unix_socket = path};
}

absl::StatusOr<api::Status> Fetch(const HttpTarget& target, const std::string& address) {
  ASSIGN_OR_RETURN(const HttpResponse reply, Send(target, {.path = "/v1/status"}, address));
  if (reply.code != 200) {
    return absl::UnavailableError(absl::StrCat(address, " answered /v1/status with HTTP ",
                                               reply.code, "; it may not be accelslice"));
  }
  return Annotate(ParseStatus(reply.body), address + " did not answer with a status");
}

absl::StatusOr<std::string> Post(const std::string& admin_socket, const std::string& path) {
  ASSIGN_OR_RETURN(const HttpTarget target, AdminTarget(admin_socket));
  ASSIGN_OR_RETURN(const HttpResponse reply, Send(target, {"POST", path}, admin_socket));
  if (reply.code == 200) return reply.body;
  if (reply.body.empty()) {
    return absl::FailedPreconditionError(absl::StrCat("the daemon answered HTTP ", reply.code));
  }
  return absl::FailedPreconditionError(absl::StripTrailingAsciiWhitespace(reply.body));
}

}  // namespace

absl::StatusOr<api::Status> ParseStatus(const std::string& json) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  api::Status status;
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, &status, options);
  if (!parsed.ok()) return absl::DataLossError(parsed.ToString());
  return status;
}

absl::StatusOr<api::Status> FetchStatusUnix(const std::string& path) {
  ASSIGN_OR_RETURN(const HttpTarget target, AdminTarget(path));
  return Fetch(target, path);
}

absl::Status CheckCordonReason(const std::string& reason) {
  constexpr size_t kLongest = 512;
  if (reason.size() <= kLongest && ValidUtf8(reason) == reason) return absl::OkStatus();
  return absl::InvalidArgumentError("a reason must be UTF-8 text of at most 512 bytes");
}

absl::StatusOr<std::string> PostCordon(const std::string& admin_socket, const std::string& device,
                                       const std::optional<std::string>& reason) {
  if (reason) RETURN_IF_ERROR(CheckCordonReason(*reason));
  return Post(admin_socket,
              absl::StrCat(reason ? "/v1/cordon" : "/v1/uncordon", "?device=", UrlEscape(device),
                           "&reason=", UrlEscape(reason.value_or(""))));
}

absl::StatusOr<std::string> PostDismiss(const std::string& admin_socket,
                                        const std::string& device) {
  return Post(admin_socket, "/v1/dismiss?device=" + UrlEscape(device));
}

absl::StatusOr<api::Status> FetchStatusTcp(const std::string& host_port) {
  ASSIGN_OR_RETURN(const TcpEndpoint endpoint, TcpEndpoint::Parse(host_port));
  return Fetch({{endpoint.host.empty() ? "127.0.0.1" : endpoint.host, endpoint.port}}, host_port);
}

}  // namespace accelslice
