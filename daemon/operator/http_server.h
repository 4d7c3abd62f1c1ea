// Serves the page, metrics, probes and status on its own thread, from creation to destruction.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/operator/connections.h"
#include "hal/files.h"
#include "proto/status.pb.h"

namespace accelslice {

class HttpServer {
 public:
  // Called on the server's thread. Other clients wait meanwhile.
  struct Sources {
    std::function<api::Status()> status;
    std::function<absl::Status()> ready;
    // Serves POST /v1/cordon and /v1/uncordon, and returns a line for each device. ListenTcp
    // ignores it.
    std::function<absl::StatusOr<std::string>(const std::string& device,
                                              const std::optional<std::string>& reason)>
        cordon;
  };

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
  HttpServer(std::string address, bool owns_socket_file);
  absl::Status Start(FileDescriptor bound, Sources sources);

  std::string address_;
  bool owns_socket_file_;
  std::unique_ptr<Connections> connections_;
};

}  // namespace accelslice
