#include "daemon/inventory/worker_link.h"

#include <sys/socket.h>

#include "daemon/base/clock.h"
#include "hal/files.h"
#include "proto/worker.pb.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

// What comes of a worker that sends a message's length and then dies.
absl::Status ReceiveAfterLength(uint32_t length) {
  int ends[2];
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  const FileDescriptor daemon(ends[0]);
  send(FileDescriptor(ends[1]).get(), &length, sizeof length, 0);
  wire::Answer answer;
  return ReceiveMessage(daemon.get(), answer, kNever);
}

TEST(WorkerLink, AMessageOver4MibIsRefusedUnread) {
  EXPECT_THAT(ReceiveAfterLength(4 << 20), FailsWith("closed"));
  EXPECT_THAT(ReceiveAfterLength((4 << 20) + 1), FailsWith("too long"));
}

}  // namespace
}  // namespace accelslice
