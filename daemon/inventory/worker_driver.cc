#include "daemon/inventory/worker_driver.h"

#include <sys/socket.h>

#include <algorithm>

#include "daemon/inventory/worker_link.h"
#include "hal/status.h"
#include "proto/hal_codec.h"
#include "proto/worker.pb.h"

namespace accelslice {
namespace {

constexpr auto kShortestBackoff = std::chrono::milliseconds(250);
constexpr auto kLongestBackoff = std::chrono::seconds(30);

wire::Call ChangeCall(wire::Call::Method method, const Device& device, const Slice& slice) {
  wire::Call call;
  call.set_method(method);
  *call.mutable_device() = ToWire(device);
  *call.mutable_slice() = ToWire(slice);
  return call;
}

}  // namespace

WorkerDriver::WorkerDriver(const Backend& backend, const HostRoot& root, Settings settings,
                           Deadlines deadlines, const Clock& clock)
    : clock_(clock),
      backend_(backend),
      root_(root),
      settings_(std::move(settings)),
      deadlines_(deadlines),
      bus_(root) {}

void WorkerDriver::Configure(const std::set<DeviceId>& held) {
  if (!backend_.library->hardware_present(bus_)) return;
  wire::Call call;
  call.set_method(wire::Call::CONFIGURE);
  for (const DeviceId& id : held) call.add_held(id.str());
  // The scan that follows reports a worker that has failed.
  Exchange(std::move(call), deadlines_.change).IgnoreError();
}

absl::StatusOr<ScanResult> WorkerDriver::Scan() {
  if (!backend_.library->hardware_present(bus_)) {
    if (worker_ != nullptr && worker_->Kill()) worker_.reset();
    return ScanResult();
  }
  // A library can take many seconds to initialise.
  const bool running = worker_ != nullptr && failure_.ok();
  const absl::StatusOr<wire::Answer> answer =
      Exchange({}, running ? deadlines_.scan : deadlines_.change);
  // A new process also gives a library that failed to load or to initialise a clean start.
  if (!answer.ok()) return failure_.ok() ? Retire(answer.status()) : answer.status();

  ScanResult scan;
  for (const std::string& id : answer->unconfigured()) scan.unconfigured.emplace(id);
  for (const wire::Problem& message : answer->problems()) {
    Problem& problem = scan.problems.emplace_back(message.text());
    if (const auto card = PciAddress::Parse(message.unserved_card()); card.ok())
      problem.unserved_card = *card;
  }
  for (const wire::Device& message : answer->devices()) {
    ASSIGN_OR_RETURN(scan.devices.emplace_back(), FromWire(message));
  }
  if (running) backoff_ = {};
  return scan;
}

absl::Status WorkerDriver::CreatePartition(const Device& device, const Slice& slice) {
  return Exchange(ChangeCall(wire::Call::CREATE_PARTITION, device, slice), deadlines_.change)
      .status();
}

absl::Status WorkerDriver::DestroyPartition(const Device& device, const Slice& slice) {
  return Exchange(ChangeCall(wire::Call::DESTROY_PARTITION, device, slice), deadlines_.change)
      .status();
}

bool WorkerDriver::IsChangingHardware() {
  return change_unanswered_ && worker_ != nullptr && !worker_->Kill();
}

void WorkerDriver::Interrupt() {
  const MutexLock lock(mutex_);
  interrupted_ = true;
  if (socket_in_use_ >= 0) shutdown(socket_in_use_, SHUT_RDWR);
}

absl::StatusOr<wire::Answer> WorkerDriver::Exchange(wire::Call call, Duration deadline) {
  RETURN_IF_ERROR(Revive());
  const auto use_socket = [this](int socket) {
    const MutexLock lock(mutex_);
    socket_in_use_ = interrupted_ ? -1 : socket;
    return interrupted_ ? absl::CancelledError("the daemon is stopping") : absl::OkStatus();
  };
  RETURN_IF_ERROR(use_socket(worker_->socket()));
  call.mutable_settings()->insert(settings_.begin(), settings_.end());
  wire::Answer answer;
  absl::Status status = SendMessage(worker_->socket(), call, SteadyClock::now() + deadline);
  if (status.ok() && !worker_->AwaitAnswer(deadline)) status = Overran(deadline);
  if (status.ok())
    status = ReceiveMessage(worker_->socket(), answer, SteadyClock::now() + deadline);
  change_unanswered_ = !status.ok() && call.method() != wire::Call::SCAN;
  RETURN_IF_ERROR(use_socket(-1));

  if (absl::IsDeadlineExceeded(status)) return Retire(Overran(deadline));
  if (absl::IsUnavailable(status)) {
    return Retire(
        absl::UnavailableError("the driver's worker " + worker_->Kill().value_or("hung up")));
  }
  if (!status.ok()) return Retire(Annotate(status, "the driver's worker"));
  RETURN_IF_ERROR(absl::Status(static_cast<absl::StatusCode>(answer.code()), answer.error()));
  return answer;
}

absl::Status WorkerDriver::Revive() {
  if (worker_ != nullptr && failure_.ok()) return absl::OkStatus();
  // Until the old worker is gone, its last call may yet change the hardware.
  if (clock_.Now() < next_start_ || (worker_ != nullptr && !worker_->Kill())) return failure_;
  ASSIGN_OR_RETURN(worker_, WorkerProcess::Start(backend_, root_, settings_));
  if (!std::exchange(failure_, absl::OkStatus()).ok()) ++restarts_;
  return absl::OkStatus();
}

absl::Status WorkerDriver::Retire(const absl::Status& cause) {
  if (worker_ != nullptr) worker_->Kill();
  backoff_ = std::clamp<Duration>(2 * backoff_, kShortestBackoff, kLongestBackoff);
  next_start_ = clock_.Now() + backoff_;
  return failure_ = cause;
}

}  // namespace accelslice
