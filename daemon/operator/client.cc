#include "daemon/operator/client.h"

#include <sys/socket.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "daemon/operator/endpoint.h"
#include "google/protobuf/util/json_util.h"
#include "hal/files.h"
#include "hal/status.h"
#include "httplib.h"

namespace accelslice {
namespace {

constexpr time_t kTimeoutSeconds = 5;

void SetTimeouts(httplib::Client& client) {
  client.set_connection_timeout(kTimeoutSeconds);
  client.set_read_timeout(kTimeoutSeconds);
}

absl::Status CheckAnswered(const httplib::Result& reply, const std::string& address) {
  if (reply) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("no answer from ", address, " (",
                                             httplib::to_string(reply.error()),
                                             "); the daemon may not be running"));
}

absl::StatusOr<std::unique_ptr<httplib::Client>> AdminClient(const std::string& path) {
  RETURN_IF_ERROR(CheckSocketPath(path));
  // httplib does not say why a connection failed.
  if (access(path.c_str(), W_OK) != 0) {
    const absl::Status error = ErrnoError("connect to", path);
    return absl::Status(error.code(),
                        absl::StrCat(error.message(), absl::IsPermissionDenied(error)
                                                          ? "; run as root"
                                                          : "; the daemon may not be running"));
  }
  auto client = std::make_unique<httplib::Client>(path, 80);
  client->set_address_family(AF_UNIX);
  SetTimeouts(*client);
  return client;
}

absl::StatusOr<api::Status> Fetch(httplib::Client& client, const std::string& address) {
  const httplib::Result reply = client.Get("/v1/status");
  RETURN_IF_ERROR(CheckAnswered(reply, address));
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
  ASSIGN_OR_RETURN(const auto client, AdminClient(path));
  return Fetch(*client, path);
}

absl::StatusOr<std::string> PostCordon(const std::string& admin_socket, const std::string& device,
                                       const std::optional<std::string>& reason) {
  ASSIGN_OR_RETURN(const auto client, AdminClient(admin_socket));
  client->set_url_encode(false);
  const httplib::Result reply = client->Post(
      httplib::append_query_params(reason ? "/v1/cordon" : "/v1/uncordon",
                                   {{"device", device}, {"reason", reason.value_or("")}}));
  RETURN_IF_ERROR(CheckAnswered(reply, admin_socket));
  if (reply->status == 200) return reply->body;
  return absl::FailedPreconditionError(absl::StripTrailingAsciiWhitespace(reply->body));
}

absl::StatusOr<api::Status> FetchStatusTcp(const std::string& host_port) {
  ASSIGN_OR_RETURN(const TcpEndpoint endpoint, TcpEndpoint::Parse(host_port));
  httplib::Client client(endpoint.host.empty() ? "127.0.0.1" : endpoint.host, endpoint.port);
  SetTimeouts(client);
  return Fetch(client, host_port);
}

}  // namespace accelslice
