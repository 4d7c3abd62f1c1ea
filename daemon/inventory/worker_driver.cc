#include "daemon/inventory/worker_driver.h"

#include <sys/socket.h>

#include <algorithm>
#include <set>

#include "daemon/base/log.h"
#include "daemon/inventory/worker_link.h"
#include "hal/status.h"
#include "proto/hal_codec.h"
#include "proto/worker.pb.h"

namespace accelslice {
namespace {

constexpr auto kShortestBackoff = std::chrono::milliseconds(250);
constexpr auto kLongestBackoff = std::chrono::seconds(30);
// NVML attaches each card as it starts, which takes seconds without persistence mode.
constexpr auto kLongestStart = std::chrono::seconds(90);
// Cards can take six minutes to boot, and a broken one is waited for without end.
constexpr auto kShortestCandidatePause = std::chrono::seconds(1);
constexpr auto kLongestCandidatePause = std::chrono::minutes(2);

wire::Call ChangeCall(wire::Call::Method method, const Device& device, const Slice& slice) {
  wire::Call call;
  call.set_method(method);
  *call.mutable_device() = ToWire(device);
  *call.mutable_slice() = ToWire(slice);
  return call;
}

absl::Status OutcomeOf(const wire::Answer& answer) {
  return {static_cast<absl::StatusCode>(answer.code()), answer.error()};
}

absl::StatusOr<ScanResult> ScanIn(const wire::Answer& answer) {
  ScanResult scan = {.needs_new_worker = answer.needs_new_worker()};
  for (const std::string& id : answer.unconfigured()) scan.unconfigured.emplace(id);
  for (const wire::Problem& message : answer.problems()) {
    Problem& problem = scan.problems.emplace_back(message.text());
    if (const auto card = PciAddress::Parse(message.unserved_card()); card.ok())
      problem.unserved_card = *card;
    if (const auto card = PciAddress::Parse(message.served_card()); card.ok())
      problem.served_card = *card;
  }
  for (const wire::Device& message : answer.devices()) {
    ASSIGN_OR_RETURN(scan.devices.emplace_back(), FromWire(message));
  }
  return scan;
}

// By address, since a library that reaches more of a card may give it another id.
std::multiset<PciAddress> CardsOnOffer(const ScanResult& scan) {
  std::multiset<PciAddress> cards;
  for (const Device& device : scan.devices) {
    if (device.health.healthy()) cards.insert(device.pci_address);
  }
  return cards;
}

bool Improves(const ScanResult& next, const ScanResult& present) {
  const std::multiset<PciAddress> offered = CardsOnOffer(present);
  const std::multiset<PciAddress> to_offer = CardsOnOffer(next);
  // A new worker has missed the events from which the present one knows of a fault.
  const auto is_forgotten_fault = [&](const Device& device) {
    return device.health.state == Health::State::kUnhealthy &&
           to_offer.count(device.pci_address) > offered.count(device.pci_address);
  };
  const auto described = [](const ScanResult& scan) {
    return std::ranges::count_if(scan.devices, [](const Device& device) {
      return device.health.state != Health::State::kUnknown;
    });
  };
  return std::ranges::includes(to_offer, offered) &&
         std::ranges::none_of(present.devices, is_forgotten_fault) &&
         (!next.needs_new_worker || described(next) > described(present));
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
    starting_since_.reset();
    return ScanResult();
  }
  const bool running = worker_ != nullptr && failure_.ok() && !starting_since_;
  const absl::StatusOr<wire::Answer> answer = running ? Exchange({}, deadlines_.scan) : FirstScan();
  // A new process also gives a library that failed to load or to initialise a clean start.
  if (!answer.ok())
    return failure_.ok() && !starting_since_ ? Retire(answer.status()) : answer.status();

  ASSIGN_OR_RETURN(ScanResult scan, ScanIn(*answer));
  if (running) backoff_ = {};

  // The scan after a change is part of it, and a container's start is waiting for both.
  const bool follows_change = std::exchange(changed_since_scan_, false);
  if (!scan.needs_new_worker) {
    if (clock_.Now() >= next_candidate_ + kLongestCandidatePause) candidate_pause_ = {};
  } else if (running && !follows_change && clock_.Now() >= next_candidate_) {
    return TryNewWorker(std::move(scan));
  }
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

absl::StatusOr<wire::Answer> WorkerDriver::FirstScan() {
  RETURN_IF_ERROR(Revive());
  change_unanswered_ = false;
  // Each wait is short, since the caller holds locks.
  absl::StatusOr<wire::Answer> answer = starting_since_
                                            ? Ask(*worker_, std::nullopt, deadlines_.scan)
                                            : Ask(*worker_, wire::Call(), deadlines_.change);
  starting_since_ = starting_since_.value_or(clock_.Now());
  if (absl::IsDeadlineExceeded(answer.status()) && clock_.Now() < *starting_since_ + kLongestStart)
    return Overran(deadlines_.change);
  starting_since_.reset();
  return Judge(std::move(answer), deadlines_.change);
}

absl::StatusOr<wire::Answer> WorkerDriver::Exchange(wire::Call call, Duration deadline) {
  if (starting_since_) return absl::UnavailableError("the driver's worker is still starting");
  RETURN_IF_ERROR(Revive());
  const bool is_change = call.method() != wire::Call::SCAN;
  absl::StatusOr<wire::Answer> answer = Ask(*worker_, std::move(call), deadline);
  changed_since_scan_ |= is_change;
  change_unanswered_ = is_change && !answer.ok();
  return Judge(std::move(answer), deadline);
}

absl::StatusOr<wire::Answer> WorkerDriver::Judge(absl::StatusOr<wire::Answer> answer,
                                                 Duration deadline) {
  const absl::Status& status = answer.status();
  if (absl::IsCancelled(status)) return status;
  if (absl::IsDeadlineExceeded(status)) return Retire(Overran(deadline));
  if (absl::IsUnavailable(status)) {
    return Retire(
        absl::UnavailableError("the driver's worker " + worker_->Kill().value_or("hung up")));
  }
  if (!status.ok()) return Retire(Annotate(status, "the driver's worker"));
  RETURN_IF_ERROR(OutcomeOf(*answer));
  return answer;
}

absl::StatusOr<wire::Answer> WorkerDriver::Ask(const WorkerProcess& process,
                                               std::optional<wire::Call> call, Duration deadline) {
  const auto use_socket = [this](int socket) {
    const MutexLock lock(mutex_);
    socket_in_use_ = interrupted_ ? -1 : socket;
    return interrupted_ ? absl::CancelledError("the daemon is stopping") : absl::OkStatus();
  };
  RETURN_IF_ERROR(use_socket(process.socket()));
  absl::Status status;
  if (call) {
    call->mutable_settings()->insert(settings_.begin(), settings_.end());
    status = SendMessage(process.socket(), *call, SteadyClock::now() + deadline);
  }
  wire::Answer answer;
  if (status.ok() && !process.AwaitAnswer(deadline)) status = Overran(deadline);
  if (status.ok()) status = ReceiveMessage(process.socket(), answer, SteadyClock::now() + deadline);
  RETURN_IF_ERROR(use_socket(-1));
  RETURN_IF_ERROR(status);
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

ScanResult WorkerDriver::TryNewWorker(ScanResult present) {
  absl::StatusOr<ScanResult> next = StartCandidate();
  if (next.ok() && Improves(*next, present)) {
    Log(LogLevel::kInfo, backend_.name, ": a new worker took over, since its library finds more");
    std::swap(worker_, candidate_);
    present = *std::move(next);
  }
  if (candidate_ != nullptr) candidate_->Kill();
  candidate_pause_ =
      std::clamp<Duration>(2 * candidate_pause_, kShortestCandidatePause, kLongestCandidatePause);
  next_candidate_ = clock_.Now() + candidate_pause_;
  return present;
}

absl::StatusOr<ScanResult> WorkerDriver::StartCandidate() {
  if (candidate_ != nullptr && !candidate_->Kill()) {
    return absl::UnavailableError("the last one is stuck in a system call");
  }
  ASSIGN_OR_RETURN(candidate_, WorkerProcess::Start(backend_, root_, settings_));
  ASSIGN_OR_RETURN(const wire::Answer answer, Ask(*candidate_, wire::Call(), deadlines_.change));
  RETURN_IF_ERROR(OutcomeOf(answer));
  return ScanIn(answer);
}

}  // namespace accelslice
