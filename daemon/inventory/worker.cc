#include "daemon/inventory/worker.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <thread>

#include "daemon/base/clock.h"
#include "daemon/inventory/worker_link.h"
#include "hal/status.h"
#include "hal/utf8.h"
#include "proto/hal_codec.h"
#include "proto/worker.pb.h"

namespace accelslice {
namespace {

absl::Status Scan(Driver& driver, wire::Answer& answer) {
  ASSIGN_OR_RETURN(ScanResult scan, driver.Scan());
  MakeValidUtf8(scan);
  for (const Device& device : scan.devices) *answer.add_devices() = ToWire(device);
  for (const Problem& problem : scan.problems) {
    wire::Problem& message = *answer.add_problems();
    message.set_text(problem.text);
    if (problem.unserved_card) message.set_unserved_card(problem.unserved_card->ToString());
    if (problem.served_card) message.set_served_card(problem.served_card->ToString());
  }
  for (const DeviceId& id : scan.unconfigured) answer.add_unconfigured(id.str());
  answer.set_needs_new_worker(scan.needs_new_worker);
  return absl::OkStatus();
}

absl::Status Perform(Driver& driver, const wire::Call& call, wire::Answer& answer) {
  if (call.method() == wire::Call::SCAN) return Scan(driver, answer);
  if (call.method() == wire::Call::CONFIGURE) {
    driver.Configure(std::set<DeviceId>(call.held().begin(), call.held().end()));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Device device, FromWire(call.device()));
  const Slice slice = FromWire(call.slice());
  return call.method() == wire::Call::CREATE_PARTITION ? driver.CreatePartition(device, slice)
                                                       : driver.DestroyPartition(device, slice);
}

// A call that hangs now must not change the hardware later, behind the next daemon's back.
void EndWithTheDaemon() {
  pollfd daemon = {kWorkerSocket, POLLRDHUP};
  TEMP_FAILURE_RETRY(poll(&daemon, 1, -1));
  _exit((daemon.revents & POLLNVAL) != 0 ? 1 : 0);
}

}  // namespace

absl::Status RunWorker(const Backend& backend, const HostRoot& root) {
  // Started through /proc/self/exe, it would show as "exe".
  prctl(PR_SET_NAME, "accelslice");
  std::thread(EndWithTheDaemon).detach();
  std::unique_ptr<Driver> driver;
  while (true) {
    wire::Call call;
    const absl::Status received = ReceiveMessage(kWorkerSocket, call, kNever);
    // Not exit(), which would run the library's destructors.
    if (absl::IsUnavailable(received)) _exit(0);
    RETURN_IF_ERROR(received);
    if (!driver)
      driver = backend.make_driver(root, {call.settings().begin(), call.settings().end()});

    wire::Answer answer;
    const absl::Status status = Perform(*driver, call, answer);
    answer.set_code(static_cast<int>(status.code()));
    answer.set_error(ValidUtf8(status.message()));
    RETURN_IF_ERROR(SendMessage(kWorkerSocket, answer, kNever));
  }
}

}  // namespace accelslice
