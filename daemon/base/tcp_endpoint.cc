#include "daemon/base/tcp_endpoint.h"

#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace accelslice {

absl::StatusOr<TcpEndpoint> TcpEndpoint::Parse(const std::string& host_port) {
  const size_t colon = host_port.rfind(':');
  TcpEndpoint endpoint{.host = host_port.substr(0, colon)};
  const bool bracketed = endpoint.host.starts_with('[') && endpoint.host.ends_with(']');
  if (bracketed) endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
  if (colon == std::string::npos || bracketed != absl::StrContains(endpoint.host, ':') ||
      !absl::SimpleAtoi(host_port.substr(colon + 1), &endpoint.port) || endpoint.port < 0 ||
      endpoint.port > UINT16_MAX) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", host_port, "\" is not an address like 127.0.0.1:9410, [::1]:9410 or :9410"));
  }
  return endpoint;
}

std::string TcpEndpoint::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

}  // namespace accelslice
