#include "daemon/status/client.h"

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "daemon/base/tcp_endpoint.h"
#include "daemon/base/unix_socket.h"
#include "daemon/http/send.h"
#include "daemon/status/utf8.h"
#include "google/protobuf/util/json_util.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {
namespace {

absl::StatusOr<HttpReply> Ask(const HttpCall& call, const std::string& address) {
  absl::StatusOr<HttpReply> reply = SendHttp(call);
  if (!absl::IsUnavailable(reply.status())) return reply;
  return absl::UnavailableError(absl::StrCat("no answer from ", address, " (",
                                             reply.status().message(),
                                             "); the daemon may not be running"));
}

absl::StatusOr<HttpCall> AdminCall(const std::string& path) {
  RETURN_IF_ERROR(UnixAddress(path).status());
  // httplib does not say why a connection failed.
  if (access(path.c_str(), W_OK) != 0) {
    const absl::Status error = ErrnoError("connect to", path);
    return absl::Status(error.code(),
                        absl::StrCat(error.message(), absl::IsPermissionDenied(error)
                                                          ? "; run as root"
                                                          : "; the daemon may not be running"));
  }
  return HttpCall{HttpCall::Channel::kUnix, path};
}

absl::StatusOr<api::Status> Fetch(HttpCall call, const std::string& address) {
  call.path = "/v1/status";
  ASSIGN_OR_RETURN(const HttpReply reply, Ask(call, address));
  if (reply.code != 200) {
    return absl::UnavailableError(absl::StrCat(address, " answered /v1/status with HTTP ",
                                               reply.code, "; it may not be accelslice"));
  }
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  api::Status status;
  const auto parsed = google::protobuf::util::JsonStringToMessage(reply.body, &status, options);
  if (!parsed.ok()) {
    return absl::DataLossError(
        absl::StrCat(address, " did not answer with a status: ", parsed.ToString()));
  }
  return status;
}

}  // namespace

absl::StatusOr<api::Status> FetchStatusUnix(const std::string& path) {
  ASSIGN_OR_RETURN(HttpCall call, AdminCall(path));
  return Fetch(std::move(call), path);
}

absl::Status CheckCordonReason(const std::string& reason) {
  constexpr size_t kLongest = 512;
  if (reason.size() <= kLongest && IsUtf8(reason)) return absl::OkStatus();
  return absl::InvalidArgumentError("a reason must be UTF-8 text of at most 512 bytes");
}

absl::StatusOr<std::string> PostCordon(const std::string& admin_socket, const std::string& device,
                                       const std::optional<std::string>& reason) {
  if (reason) RETURN_IF_ERROR(CheckCordonReason(*reason));
  ASSIGN_OR_RETURN(HttpCall call, AdminCall(admin_socket));
  call.method = "POST";
  call.path = reason ? "/v1/cordon" : "/v1/uncordon";
  call.query = {{"device", device}, {"reason", reason.value_or("")}};
  ASSIGN_OR_RETURN(const HttpReply reply, Ask(call, admin_socket));
  if (reply.code == 200) return reply.body;
  if (reply.body.empty()) {
    return absl::FailedPreconditionError(absl::StrCat("the daemon answered HTTP ", reply.code));
  }
  return absl::FailedPreconditionError(absl::StripTrailingAsciiWhitespace(reply.body));
}

absl::StatusOr<api::Status> FetchStatusTcp(const std::string& host_port) {
  ASSIGN_OR_RETURN(const TcpEndpoint endpoint, TcpEndpoint::Parse(host_port));
  return Fetch({.host = endpoint.host.empty() ? "127.0.0.1" : endpoint.host, .port = endpoint.port},
               host_port);
}

}  // namespace accelslice
