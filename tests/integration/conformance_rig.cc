#include "tests/integration/conformance_rig.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "backends/backends.h"
#include "daemon/inventory/deadline_driver.h"
#include "daemon/ledger/recovery.h"
#include "hal/status.h"
#include "tests/integration/assertions.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;

Backend BackendOf(const HostRoot& root) {
  for (const Backend& backend : AllBackends()) {
    const absl::StatusOr<ScanResult> scan = backend.make_driver(root, {})->Scan();
    if (scan.ok() && !scan->devices.empty()) return backend;
  }
  throw std::runtime_error("no backend finds a device");
}

// A CDI name has no dots.
std::string CdiName(const std::string& pod) { return absl::StrReplaceAll(pod, {{".", "-"}}); }

Config ConfigFor(const Backend& backend) {
  // Without an interval, a device counts as recovered at its first good scan.
  return {.probe_interval = {},
          .backends = {{backend.name, {.enabled = true, .form = Form::kEither}}}};
}

}  // namespace

Host::Host(const std::string& profile, Arrangement arrangement)
    : cards_(Must(Create(profile, hardware_.Path(), arrangement))),
      kernel_(Must(Kernel::Start(hardware_.Path()))),
      backend_(BackendOf(root())) {
  fs::create_directory(cdi_dir());
}

void Host::Inject(Fault fault, const PciAddress& card) const {
  Must(sim::Inject(hardware_.Path(), fault, card));
}

Host::Contents Host::Read() const {
  Contents contents;
  // The simulated kernel may be at work. A walk that it cuts short differs, and is made again.
  std::error_code error;
  for (fs::recursive_directory_iterator entry(hardware_.Path(), error), end; entry != end;
       entry.increment(error)) {
    const std::string path = entry->path().string().substr(hardware_.Path().size());
    // The simulator remembers every device number that it ever gave.
    if (path.starts_with("/.sim/numbers/")) continue;
    if (entry->is_symlink(error)) {
      contents[path] = fs::read_symlink(*entry, error);
    } else if (entry->is_regular_file(error)) {
      contents[path] = root().Read(path).value_or("unreadable");
    } else if (!entry->is_directory(error)) {
      contents[path] = "a node";
    }
  }
  return contents;
}

std::vector<std::string> Host::ChangesSince(const Contents& before) const {
  std::vector<std::string> changes;
  Contents now = Read();
  for (const auto& [path, was] : before) {
    const auto entry = now.extract(path);
    if (entry && entry.mapped() == was) continue;
    changes.push_back(absl::StrCat(path, ": ", Excerpt(was), " is now ",
                                   entry ? Excerpt(entry.mapped()) : "gone"));
  }
  for (const auto& [path, is] : now) changes.push_back(absl::StrCat(path, ": new, ", Excerpt(is)));
  return changes;
}

Core::Core(const Host& host)
    : state_(Must(StateFile::Open(host.state_dir()))),
      specs_(host.cdi_dir(), host.state_dir(), host.root(), LimiterImages(), unread_),
      ledger_(Recover(), *this, *this, *this),
      prober_(host.backend(), clock_, [this](std::shared_ptr<const BackendDevices> scanned) {
        ledger_.Observe(std::move(scanned));
      }) {
  prober_.SetConfig(ConfigFor(host.backend()));
  prober_.ReplaceDriver([&] {
    return std::make_shared<DeadlineDriver>(host.backend().make_driver(host.root(), {}),
                                            Deadlines());
  });
  resource_ = Devices().at(0).resource;
  Must(RestoreGrants(ledger_));
  Must(DestroyLeftovers(ledger_));
}

Records Core::Recover() {
  Records records = Must(state_->Load()).records;
  Must(RecoverGrants(specs_, records));
  return records;
}

Device Core::DeviceAt(const PciAddress& card) {
  const std::vector<Device> devices = Devices();
  const auto device = std::ranges::find(devices, card, &Device::pci_address);
  if (device == devices.end()) throw std::runtime_error("no device at " + card.ToString());
  return *device;
}

ContainerRequest Core::NewContainer(const std::string& pod) const {
  return {.name = "main", .resource = resource_, .cdi_names = {CdiName(pod)}};
}

absl::StatusOr<Slice> Core::AdmitSlice(const std::string& pod, const Request& request) {
  ContainerRequest container = NewContainer(pod);
  container.slice = 0;
  container.request = request;
  RETURN_IF_ERROR(ledger_.Prepare({{pod}, {container}}));
  return ledger_.snapshot()->GrantOf(pod)->slices.at(0);
}

void Core::AdmitWhole(const std::string& pod, const DeviceId& id) {
  ContainerRequest container = NewContainer(pod);
  container.whole = {id};
  Must(ledger_.Prepare({{pod}, {container}}));
}

const ContainerEdits& Core::EditsOf(const std::string& pod) const {
  return edits_.at(CdiName(pod));
}

absl::Status Core::Empty() {
  const std::shared_ptr<const Records> records = ledger_.snapshot()->records;
  for (const auto& [pod, grant] : records->grants) {
    RETURN_IF_ERROR(ReleaseNow(ledger_, pod));
    RETURN_IF_ERROR(DestroyLeftovers(ledger_));
  }
  return absl::OkStatus();
}

absl::Status Core::Step() {
  return --steps_left_ < 0 ? absl::AbortedError("the daemon is dead") : absl::OkStatus();
}

absl::Status Core::CreatePartition(const std::string& /*backend*/, const Slice& slice) {
  RETURN_IF_ERROR(Step());
  return prober_.CreatePartition(slice);
}

absl::Status Core::DestroyPartition(const std::string& /*backend*/, const Slice& slice) {
  RETURN_IF_ERROR(Step());
  return prober_.DestroyPartition(slice);
}

absl::Status Core::Save(const Records& records) {
  RETURN_IF_ERROR(Step());
  return state_->Save(records);
}

absl::Status Core::Write(const Spec& spec, absl::FunctionRef<std::string()> state) {
  RETURN_IF_ERROR(Step());
  edits_[spec.names.front()] = spec.edits;
  return specs_.Write(spec, state);
}

absl::Status Core::Remove(const std::string& name) {
  RETURN_IF_ERROR(Step());
  return specs_.Remove(name);
}

}  // namespace accelslice::sim
