#include "daemon/operator/http_server.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "daemon/operator/endpoint.h"
#include "daemon/operator/render.h"
#include "hal/status.h"
#include "httplib.h"

namespace accelslice {
namespace {

constexpr size_t kThreads = 4;
// A silent client holds a thread, and delays the destructor, for this long.
constexpr time_t kTimeoutSeconds = 1;
constexpr char kPlainText[] = "text/plain; charset=utf-8";

void Reply(httplib::Response& response, int code, absl::string_view text) {
  response.status = code;
  response.set_content(absl::StrCat(text, "\n"), kPlainText);
}

// The arguments are in the query, so that no route reads a body.
void ServeCordon(const HttpServer::Sources& sources, const httplib::Request& request,
                 httplib::Response& response) {
  std::optional<std::string> reason;
  if (request.path == "/v1/cordon") reason = request.get_param_value("reason");
  const absl::StatusOr<std::string> done =
      sources.cordon(request.get_param_value("device"), reason);
  if (done.ok()) return Reply(response, 200, *done);
  Reply(response,
        absl::IsNotFound(done.status()) || absl::IsInvalidArgument(done.status()) ? 400 : 500,
        done.status().message());
}

void AddRoutes(httplib::Server& server, HttpServer::Sources sources) {
  using httplib::Request;
  using httplib::Response;
  // Runs before a request's body is read.
  server.set_pre_routing_handler([sources](const Request& request, Response& response) {
    if (sources.cordon && request.method == "POST" &&
        (request.path == "/v1/cordon" || request.path == "/v1/uncordon")) {
      ServeCordon(sources, request, response);
      return httplib::Server::HandlerResponse::Handled;
    }
    if (request.method == "GET" || request.method == "HEAD") {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    response.set_header("Allow", "GET, HEAD");
    Reply(response, 405, "only GET and HEAD are served");
    return httplib::Server::HandlerResponse::Handled;
  });
  server.set_error_handler([](const Request&, Response& response) {
    if (response.status == 404)
      Reply(response, 404, "not found; try /healthz, /readyz or /v1/status");
  });
  server.Get("/healthz", [](const Request&, Response& response) { Reply(response, 200, "ok"); });
  server.Get("/readyz", [ready = std::move(sources.ready)](const Request&, Response& response) {
    const absl::Status readiness = ready();
    Reply(response, readiness.ok() ? 200 : 503, readiness.ok() ? "ok" : readiness.message());
  });
  server.Get("/v1/status",
             [status = std::move(sources.status)](const Request&, Response& response) {
               response.set_content(RenderJson(status()), "application/json");
             });
}

absl::StatusOr<FileDescriptor> Bind(const sockaddr* address, socklen_t size,
                                    const std::string& name) {
  FileDescriptor bound(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!bound.valid()) return ErrnoError("listen on", name);
  // A restart must not wait for the last run's connections to time out.
  const int on = 1;
  setsockopt(bound.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  const int off = 0;
  if (address->sa_family == AF_INET6) {
    setsockopt(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  }
  if (bind(bound.get(), address, size) != 0) return ErrnoError("listen on", name);
  return bound;
}

absl::StatusOr<FileDescriptor> BindTcp(const TcpEndpoint& endpoint) {
  std::string host = endpoint.host;
  if (host.empty()) {
    const FileDescriptor ipv6(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
    host = ipv6.valid() ? "::" : "0.0.0.0";
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), absl::StrCat(endpoint.port).c_str(), &hints, &found);
  if (error != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot listen on ", endpoint.ToString(), ": ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  return Bind(found->ai_addr, found->ai_addrlen, endpoint.ToString());
}

absl::StatusOr<int> BoundPort(const FileDescriptor& bound, const std::string& name) {
  // The port lies at the same offset for IPv4.
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  if (getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return ErrnoError("find the port of", name);
  }
  return ntohs(address.sin6_port);
}

bool IsStaleSocket(const sockaddr_un& address) {
  struct stat file{};
  if (lstat(address.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 &&
         errno == ECONNREFUSED;
}

}  // namespace

// Runs httplib on a socket of ours. Its own would share a port that is in use, give no cause for a
// failure, and miss a stop that comes before its thread has started.
class HttpServer::Engine : private httplib::Server {
 public:
  // `duplicate` is a second descriptor of `listener`, because httplib closes it if accept fails.
  Engine(FileDescriptor listener, int duplicate, Sources sources) : listener_(std::move(listener)) {
    AddRoutes(*this, std::move(sources));
    new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    set_keep_alive_max_count(1);
    set_keep_alive_timeout(kTimeoutSeconds);
    set_read_timeout(kTimeoutSeconds);
    set_write_timeout(kTimeoutSeconds);
    svr_sock_ = duplicate;
    thread_ = std::thread([this, duplicate] {
      if (listen_after_bind()) close(duplicate);
    });
  }

  ~Engine() override {
    svr_sock_ = INVALID_SOCKET;
    shutdown(listener_.get(), SHUT_RDWR);
    thread_.join();
  }

 private:
  FileDescriptor listener_;
  std::thread thread_;
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::ListenTcp(const std::string& host_port,
                                                                  Sources sources) {
  ASSIGN_OR_RETURN(TcpEndpoint endpoint, TcpEndpoint::Parse(host_port));
  ASSIGN_OR_RETURN(FileDescriptor bound, BindTcp(endpoint));
  ASSIGN_OR_RETURN(endpoint.port, BoundPort(bound, host_port));
  std::unique_ptr<HttpServer> server(
      new HttpServer(endpoint.ToString(), /*owns_socket_file=*/false));
  RETURN_IF_ERROR(server->Start(std::move(bound), std::move(sources)));
  return server;
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::ListenUnix(const std::string& path,
                                                                   Sources sources) {
  RETURN_IF_ERROR(CheckSocketPath(path));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  if (IsStaleSocket(address) && unlink(path.c_str()) != 0) return ErrnoError("replace", path);
  ASSIGN_OR_RETURN(FileDescriptor bound,
                   Bind(reinterpret_cast<const sockaddr*>(&address), sizeof(address), path));
  std::unique_ptr<HttpServer> server(new HttpServer(path, /*owns_socket_file=*/true));
  // Nobody can connect before Start, so the wider mode is never usable.
  if (chmod(path.c_str(), 0600) != 0) return ErrnoError("set the mode of", path);
  RETURN_IF_ERROR(server->Start(std::move(bound), std::move(sources)));
  return server;
}

HttpServer::HttpServer(std::string address, bool owns_socket_file)
    : address_(std::move(address)), owns_socket_file_(owns_socket_file) {}

HttpServer::~HttpServer() {
  if (owns_socket_file_) unlink(address_.c_str());
}

absl::Status HttpServer::Start(FileDescriptor bound, Sources sources) {
  if (listen(bound.get(), SOMAXCONN) != 0) return ErrnoError("listen on", address_);
  const int duplicate = fcntl(bound.get(), F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0) return ErrnoError("listen on", address_);
  engine_ = std::make_unique<Engine>(std::move(bound), duplicate, std::move(sources));
  return absl::OkStatus();
}

}  // namespace accelslice
