#include "daemon/operator/client.h"

#include <sys/socket.h>
#include <unistd.h>

#include "daemon/operator/endpoint.h"
#include "google/protobuf/util/json_util.h"
#include "hal/files.h"
#include "hal/status.h"
#include "httplib.h"

namespace accelslice {
namespace {

constexpr time_t kTimeoutSeconds = 5;

absl::StatusOr<api::Status> Fetch(httplib::Client& client, const std::string& address) {
  client.set_connection_timeout(kTimeoutSeconds);
  client.set_read_timeout(kTimeoutSeconds);
  const httplib::Result reply = client.Get("/v1/status");
  if (!reply) {
    return absl::UnavailableError(absl::StrCat("no answer from ", address, " (",
                                               httplib::to_string(reply.error()),
                                               "); the daemon may not be running"));
  }
  if (reply->status != 200) {
    return absl::UnavailableError(absl::StrCat(address, " answered /v1/status with HTTP ",
                                               reply->status, "; it may not be accelslice"));
  }
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  api::Status status;
  const auto parsed = google::protobuf::util::JsonStringToMessage(reply->body, &status, options);
  if (!parsed.ok()) {
    return absl::DataLossError(
        absl::StrCat(address, " did not answer with a status: ", parsed.ToString()));
  }
  return status;
}

}  // namespace

absl::StatusOr<api::Status> FetchStatusUnix(const std::string& path) {
  RETURN_IF_ERROR(CheckSocketPath(path));
  // httplib does not say why a connection failed.
  if (access(path.c_str(), W_OK) != 0) {
    const absl::Status error = ErrnoError("connect to", path);
    return absl::Status(error.code(),
                        absl::StrCat(error.message(), absl::IsPermissionDenied(error)
                                                          ? "; run as root, or use --listen"
                                                          : "; the daemon may not be running"));
  }
  httplib::Client client(path, 80);
  client.set_address_family(AF_UNIX);
  return Fetch(client, path);
}

absl::StatusOr<api::Status> FetchStatusTcp(const std::string& host_port) {
  ASSIGN_OR_RETURN(const TcpEndpoint endpoint, TcpEndpoint::Parse(host_port));
  httplib::Client client(endpoint.host.empty() ? "127.0.0.1" : endpoint.host, endpoint.port);
  return Fetch(client, host_port);
}

}  // namespace accelslice
