#include "daemon/inventory/worker_link.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstdint>
#include <span>

#include "daemon/base/clock.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr uint32_t kMaxBytes = 4 << 20;

// Sends (POLLOUT) or fills (POLLIN) all of `bytes`.
absl::Status Transfer(int socket, int16_t direction, std::span<char> bytes, TimePoint deadline) {
  while (!bytes.empty()) {
    pollfd source = {socket, direction};
    if (poll(&source, 1, PollTimeout(deadline)) == 0 && SteadyClock::now() >= deadline) {
      return absl::DeadlineExceededError("no answer");
    }
    const ssize_t count =
        direction == POLLIN ? recv(socket, bytes.data(), bytes.size(), MSG_DONTWAIT)
                            : send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0) return absl::UnavailableError("the connection is closed");
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message,
                         TimePoint deadline) {
  const auto length = static_cast<uint32_t>(message.ByteSizeLong());
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
  message.AppendToString(&bytes);
  return Transfer(socket, POLLOUT, bytes, deadline);
}

absl::Status ReceiveMessage(int socket, google::protobuf::MessageLite& message,
                            TimePoint deadline) {
  uint32_t length = 0;
  RETURN_IF_ERROR(
      Transfer(socket, POLLIN, {reinterpret_cast<char*>(&length), sizeof length}, deadline));
  if (length > kMaxBytes) {
    return absl::DataLossError(absl::StrCat("a message of ", length, " bytes is too long"));
  }
  std::string bytes(length, '\0');
  RETURN_IF_ERROR(Transfer(socket, POLLIN, bytes, deadline));
  return message.ParseFromString(bytes) ? absl::OkStatus()
                                        : absl::DataLossError("a message is garbled");
}

}  // namespace accelslice
