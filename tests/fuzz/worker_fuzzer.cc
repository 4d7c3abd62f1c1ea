#include <sys/socket.h>

#include "daemon/inventory/worker_link.h"
#include "hal/files.h"
#include "proto/hal_codec.h"
#include "proto/worker.pb.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

// The bytes are all that a worker sends before it dies.
void Check(const std::string& bytes) {
  int ends[2];
  Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "there is a socket to test with");
  const FileDescriptor daemon(ends[0]);
  send(FileDescriptor(ends[1]).get(), bytes.data(), bytes.size(), MSG_DONTWAIT);

  wire::Answer answer;
  const absl::Status status =
      ReceiveMessage(daemon.get(), answer, SteadyClock::now() + std::chrono::minutes(1));
  if (!status.ok()) {
    Require(absl::IsDataLoss(status) || absl::IsUnavailable(status),
            "a refusal is kDataLoss or kUnavailable");
    return;
  }
  for (const wire::Device& message : answer.devices()) {
    const absl::StatusOr<Device> device = FromWire(message);
    Require(!device.ok() || FromWire(ToWire(*device)).ok(), "a device can be sent back");
  }
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
