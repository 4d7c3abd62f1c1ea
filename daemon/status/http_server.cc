#include "daemon/status/http_server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "daemon/base/tcp_endpoint.h"
#include "daemon/base/unix_socket.h"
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

}  // namespace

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
  connections_ =
      std::make_unique<Connections>(std::move(bound), std::bind_front(Respond, std::move(sources)));
  return absl::OkStatus();
}

}  // namespace accelslice
