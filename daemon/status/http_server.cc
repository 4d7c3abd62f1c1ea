#include "daemon/status/http_server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/thread.h>
#include <netdb.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <thread>
#include <utility>

#include "daemon/base/tcp_endpoint.h"
#include "daemon/base/unix_socket.h"
#include "daemon/status/client_limits.h"
#include "daemon/status/render.h"
#include "hal/status.h"

namespace accelslice {
namespace {

absl::StatusOr<FileDescriptor> Bind(const sockaddr* address, socklen_t size,
                                    const std::string& name) {
  FileDescriptor bound(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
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

bool IsStaleSocket(const std::string& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 && S_ISSOCK(file.st_mode) &&
         absl::IsUnavailable(CheckSocketLives(path));
}

event_base* NewEventBase() {
  // The thread that destroys a server stops its loop.
  static std::once_flag locks_enabled;
  std::call_once(locks_enabled, evthread_use_pthreads);
  return event_base_new();
}

const char* MethodOf(const evhttp_request* request) {
  switch (evhttp_request_get_command(request)) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD:
      return "GET";
    case EVHTTP_REQ_POST:
      return "POST";
    default:
      return "";
  }
}

void SendResponse(evhttp_request* request, const RouteResponse& response) {
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  if (response.code == HTTP_BADMETHOD) evhttp_add_header(headers, "Allow", "GET, HEAD");
  evhttp_add_header(headers, "Content-Type", response.content_type);
  evhttp_add_header(headers, "Content-Length", absl::StrCat(response.body.size()).c_str());
  evhttp_add_header(headers, "Content-Security-Policy", PagePolicy().c_str());
  evhttp_add_header(headers, "Cache-Control", "no-store");
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(),
                 response.body.size());
  }
  evhttp_send_reply(request, response.code, nullptr, nullptr);
}

}  // namespace

class HttpServer::EventLoop {
 public:
  EventLoop(FileDescriptor listening, Sources sources) : sources_(std::move(sources)) {
    evhttp_bound_socket* bound = evhttp_accept_socket_with_handle(http_.get(), listening.Release());
    limits_.emplace(http_.get(), evhttp_bound_socket_get_listener(bound));
    evhttp_set_allowed_methods(http_.get(), UINT16_MAX);  // The routes refuse them, with 405.
    evhttp_set_gencb(http_.get(), OnRequest, this);
    thread_ = std::jthread([this] {
      // libevent writes to sockets that a client may have closed.
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      event_base_loop(base_.get(), EVLOOP_NO_EXIT_ON_EMPTY);
    });
  }
  ~EventLoop() { event_base_loopexit(base_.get(), nullptr); }

 private:
  static void OnRequest(evhttp_request* request, void* self) {
    EventLoop& loop = *static_cast<EventLoop*>(self);
    if (!loop.limits_->BeginResponse(request))
      return evhttp_send_error(request, HTTP_BADREQUEST, nullptr);
    SendResponse(request, Route(loop.sources_, MethodOf(request), evhttp_request_get_uri(request)));
  }

  const Sources sources_;
  const std::unique_ptr<event_base, decltype(&event_base_free)> base_{NewEventBase(),
                                                                      event_base_free};
  std::optional<ClientLimits> limits_;
  const std::unique_ptr<evhttp, decltype(&evhttp_free)> http_{evhttp_new(base_.get()), evhttp_free};
  std::jthread thread_;
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::ListenTcp(const std::string& host_port,
                                                                  Sources sources) {
  sources.cordon = nullptr;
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
  ASSIGN_OR_RETURN(const sockaddr_un address, UnixAddress(path));
  if (IsStaleSocket(path) && unlink(path.c_str()) != 0) return ErrnoError("replace", path);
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
  events_ = std::make_unique<EventLoop>(std::move(bound), std::move(sources));
  return absl::OkStatus();
}

}  // namespace accelslice
