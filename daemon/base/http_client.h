// Calls one HTTP server through libcurl, and keeps its connections for later calls. Thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "daemon/base/tcp_endpoint.h"

namespace accelslice {

// A file is read for each new connection, so that it can be rotated. Both may be empty.
struct Pem {
  bool empty() const { return file.empty() && data.empty(); }

  std::string file;
  std::string data;
};

// Fields that do not apply are empty. The environment's proxies are never used.
struct HttpTarget {
  TcpEndpoint server = {"localhost", 80};
  std::string unix_socket;
  std::string proxy_url;
  bool tls = false;  // The server is always verified.
  std::string tls_server_name;
  Pem authority;  // Empty for the system's authorities.
  Pem certificate;
  Pem key;
};

struct HttpRequest {
  std::string method = "GET";
  std::string path;  // With its query, and sent as it is.
  std::vector<std::string> headers;
  std::string body;
  Duration timeout = std::chrono::seconds(5);
  std::stop_token stop;
  // If set, these take a reply of status 200 as it arrives. `on_line` returns whether to go on.
  std::function<void()> on_open;
  std::function<bool(const std::string& line)> on_line;
};

struct HttpResponse {
  int code = 0;
  std::string body;
  std::optional<std::chrono::seconds> retry_after;
};

// As a value in a query.
std::string UrlEscape(const std::string& text);

class HttpClient {
 public:
  explicit HttpClient(HttpTarget target);
  ~HttpClient();

  // Any status code is a response. kUnavailable says why there was none, and kOutOfRange is a body
  // or a line of over 32 MiB.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

 private:
  class Connection;

  const HttpTarget target_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
