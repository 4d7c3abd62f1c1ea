// Serves the page, metrics, probes and status from creation to destruction. It has a thread of its
// own, so that no flood of clients delays the kubelet, and /healthz can tell of a stuck loop.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/status/routes.h"
#include "hal/files.h"

namespace accelslice {

class HttpServer {
 public:
  // Called on the server's thread. Other clients wait meanwhile. ListenTcp ignores `cordon`.
  using Sources = RouteSources;

  // Takes "127.0.0.1:9410", "[::1]:9410", or ":9410" for every address. Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> ListenTcp(const std::string& host_port,
                                                               Sources sources);
  // Only the owner can connect. Replaces a socket that nothing listens on, and removes its own at
  // the end.
  static absl::StatusOr<std::unique_ptr<HttpServer>> ListenUnix(const std::string& path,
                                                                Sources sources);

  ~HttpServer();

  // "host:port" with the port that was bound, or the socket's path.
  std::string address() const { return address_; }

 private:
  class EventLoop;

  HttpServer(std::string address, bool owns_socket_file);
  absl::Status Start(FileDescriptor bound, Sources sources);

  std::string address_;
  bool owns_socket_file_;
  std::unique_ptr<EventLoop> events_;
};

}  // namespace accelslice
