#include "daemon/base/unix_socket.h"

#include <sys/socket.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {

absl::StatusOr<sockaddr_un> UnixAddress(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  constexpr size_t kLongest = sizeof address.sun_path - 1;
  if (path.empty() || path.size() > kLongest) {
    return absl::InvalidArgumentError(
        absl::StrCat("the socket path \"", path, "\" must have 1 to ", kLongest, " bytes"));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

// A datagram socket cannot connect to a stream socket, but the error tells a live one from a file.
absl::Status CheckSocketLives(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, UnixAddress(path));
  const FileDescriptor probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const bool live =
      probe.valid() &&
      (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
       errno == EPROTOTYPE);
  return live ? absl::OkStatus() : ErrnoError("reach", path);
}

}  // namespace accelslice
