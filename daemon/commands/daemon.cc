#include "daemon/commands/daemon.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "backends/backends.h"
#include "daemon/base/printable.h"
#include "daemon/base/progress.h"
#include "daemon/kube/api_client.h"
#include "daemon/ledger/recovery.h"
#include "daemon/maintenance/dismissal.h"
#include "daemon/maintenance/node_annotations.h"
#include "daemon/status/activity.h"
#include "daemon/status/client.h"
#include "daemon/status/node_labels.h"
#include "daemon/status/report.h"
#include "daemon/status/wording.h"
#include "hal/status.h"
#include "hal/utf8.h"

namespace accelslice {
namespace {

// The container runtime has another working directory.
std::string Absolute(const std::string& path) {
  return std::filesystem::absolute(path).lexically_normal();
}

HostRoot RuntimeRoot(const Flags& flags) {
  return HostRoot(Absolute(flags.runtime_root.empty() ? flags.host_root : flags.runtime_root));
}

WatchedPods WatchedPodsOf(const ClusterCache* cache) {
  if (cache == nullptr) return nullptr;
  return [cache] { return cache->WatchedPods(); };
}

// Null where the flags and the environment ask for none.
absl::StatusOr<std::unique_ptr<Api>> Connect(const Flags& flags, Clock& clock) {
  absl::StatusOr<std::unique_ptr<Api>> api = ConnectApi(flags.kubeconfig, flags.node_name, clock);
  const bool wanted = flags.scheduler != Scheduler::kDefault || !flags.kubeconfig.empty();
  if (!wanted && absl::IsNotFound(api.status())) return nullptr;
  return api;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Create(Loop& loop, const Flags& flags,
                                                       const Config& config,
                                                       std::span<const Backend> backends,
                                                       StateFile& state) {
  ASSIGN_OR_RETURN(StateFile::Loaded stored, state.Load());
  // Only the stock scheduler can be served without the API.
  absl::StatusOr<std::unique_ptr<Api>> api = Connect(flags, loop.clock());
  const absl::Status connected = api.status();
  if (flags.scheduler != Scheduler::kDefault)
    RETURN_IF_ERROR(Annotate(connected, "--scheduler needs API access"));

  std::unique_ptr<Daemon> daemon(new Daemon(loop, flags, config, backends, state,
                                            std::move(stored.records),
                                            std::move(api).value_or(nullptr)));
  daemon->problems_.Report("serving without API access", connected);
  daemon->problems_.Report("grants were rebuilt from the CDI files and the kubelet's checkpoint",
                           stored.damage);
  return daemon;
}

Daemon::Daemon(Loop& loop, const Flags& flags, const Config& config,
               std::span<const Backend> backends, StateFile& state, Records records,
               std::unique_ptr<Api> api)
    : loop_(loop),
      state_(state),
      flags_(flags),
      config_(config),
      unread_specs_(loop),
      specs_(flags.cdi_dir, Absolute(flags.state_dir), RuntimeRoot(flags), LimiterImages(),
             unread_specs_),
      inventory_(backends, HostRoot(flags.host_root), config_, loop.clock(),
                 [this](std::shared_ptr<const BackendDevices> scanned) {
                   const bool has_devices = !scanned->devices.empty();
                   ledger_.Observe(std::move(scanned));
                   if (!has_devices) return;
                   idle_memory_.Wake();
                   usage_meter_.Wake();
                 }),
      ledger_(WithRecoveredGrants(std::move(records), state), state, inventory_, specs_),
      idle_memory_(loop, ledger_),
      known_devices_(loop, flags.state_dir, ledger_, problems_),
      annotations_(
          loop, flags.state_dir, ledger_, inventory_.size(),
          [this](const std::string& name) {
            return DismissDevices(name, ledger_, inventory_).status();
          },
          problems_),
      api_(std::move(api)),
      cache_(api_ ? std::make_unique<ClusterCache>(*api_) : nullptr),
      usage_meter_(loop, ledger_, WatchedPodsOf(cache_.get()), HostRoot(flags.host_root),
                   problems_),
      reloader_(FollowConfig(backends)),
      hami_mode_(flags.scheduler == Scheduler::kDefault
                     ? nullptr
                     : std::make_unique<HamiMode>(flags.scheduler, *cache_, stock_mode_)),
      patcher_(api_ ? std::make_unique<AllocatablePatcher>(loop, *api_, *cache_, problems_)
                    : nullptr),
      annotator_(hami_mode_
                     ? std::make_unique<NodeAnnotator>(loop, flags.scheduler, *api_, *cache_,
                                                       ledger_, flags.device_plugin_dir, problems_)
                     : nullptr),
      plugin_(loop,
              {flags.device_plugin_dir, flags.pod_resources_socket, flags.cgroup_root,
               RuntimeRoot(flags), patcher_.get(), WatchedPodsOf(cache_.get())},
              config_, ledger_, hami_mode_ ? static_cast<SchedulerMode&>(*hami_mode_) : stock_mode_,
              unread_specs_, problems_),
      evictor_(api_ && !hami_mode_ ? std::make_unique<Evictor>(
                                         loop, *api_, *cache_, ledger_, plugin_.waiting_pods(),
                                         plugin_.publisher(), unplaceable_, problems_, config_)
                                   : nullptr) {
  inventory_.Remember(known_devices_.devices());
  // The kubelet admits running pods again about a second after it starts, and kills some whose ids
  // are not listed by then. So the plugin waits for no driver: the first scans run beside it.
  inventory_.AddTasks(loop, ledger_);
  if (evictor_)
    preemptor_ = std::make_unique<Preemptor>(loop, *api_, WatchedPodsOf(cache_.get()), ledger_,
                                             plugin_.waiting_pods(), problems_, config_);
  if (api_) AddMaintenance();
  AddDra();
  for (const Backend& backend : backends) {
    reconcilers_.emplace_back(loop, std::string(backend.name), ledger_, problems_);
  }
  const auto labels = [this]() -> std::optional<Labels> {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    if (snapshot->backends.size() < inventory_.size()) return std::nullopt;
    return LabelsOf(*snapshot);
  };
  AddLabelTask(loop, flags.FeaturesDir(), labels, problems_);
  AddProgressTasks();
}

Daemon::~Daemon() {
  problems_.Report("suspending claims", ledger_.SuspendClaims());
  inventory_.Interrupt();
  loop_.Stop();
  loop_.Join();
  if (cache_) cache_->Stop();
}

Records Daemon::WithRecoveredGrants(Records records, StateFile& state) {
  const size_t stored = records.grants.size();
  problems_.Report("reading the CDI files", RecoverGrants(specs_, records));
  if (records.grants.size() > stored) {
    Log(LogLevel::kWarning, "recovered the grants of ", records.grants.size() - stored,
        " pods or claims from the CDI files");
    problems_.Report("saving recovered grants", state.Save(records));
  }
  return records;
}

std::unique_ptr<ConfigReloader> Daemon::FollowConfig(std::span<const Backend> backends) {
  if (flags_.config.empty()) return nullptr;
  auto reloader =
      std::make_unique<ConfigReloader>(loop_, ConfigSourceOf(flags_, backends), cache_ != nullptr,
                                       config_, problems_, [this] { inventory_.Refresh(); });
  if (cache_ == nullptr) return reloader;
  cache_->SubscribeToNode([&reloader = *reloader](const NodeObject& node) {
    reloader.ObserveLabels(node.uid.empty() ? std::nullopt : std::optional(node.labels));
  });
  return reloader;
}

void Daemon::AddMaintenance() {
  cache_->SubscribeToNode(std::bind_front(&AnnotationFollower::Observe, &annotations_));
  announcer_api_ = Connect(flags_, loop_.clock()).value_or(nullptr);
  announcer_ = std::make_unique<Announcer>(loop_, announcer_api_ ? *announcer_api_ : *api_, *cache_,
                                           ledger_, inventory_.size(), problems_);
  failed_device_evictor_ = std::make_unique<FailedDeviceEvictor>(
      loop_, *api_, WatchedPodsOf(cache_.get()), ledger_, problems_, config_);
}

void Daemon::AddDra() {
  resource_api_ =
      ConnectResourceApi(flags_.kubeconfig, flags_.node_name, loop_.clock()).value_or(nullptr);
  if (api_ == nullptr || resource_api_ == nullptr) {
    ledger_.Subscribe([this] { problems_.Report("DRA", CheckDraUnused(*ledger_.snapshot())); });
    return;
  }
  dra_ = std::make_unique<DraPlugin>(
      loop_,
      DraPlugin::Options{flags_.node_name, flags_.PluginRegistryDir(), flags_.cgroup_root,
                         inventory_.size()},
      config_, ledger_, *api_, *resource_api_, *cache_, unread_specs_, problems_);
}

void Daemon::AddProgressTasks() {
  static constexpr std::chrono::seconds kPeriod{5};
  // No driver is called under this lock, but every save and every CDI file is written under it.
  loop_.Add({.name = "waiting for the ledger's lock",
             .may_block = true,
             .longest_blocking_run = kStuckAfter},
            [this](TimePoint now) {
              ledger_.AwaitWriteLock();
              return now + kPeriod;
            });
  loop_.Add({.name = "checking progress"}, [this](TimePoint now) {
    CheckProgress().IgnoreError();
    return now + kPeriod;
  });
}

absl::Status Daemon::CheckProgress() const {
  absl::Status progress = state_.CheckProgress();
  progress.Update(loop_.CheckProgress());
  problems_.Report("serving pods", progress);
  return progress;
}

absl::Status Daemon::Ready() const {
  RETURN_IF_ERROR(plugin_.Ready(inventory_.size()));
  return dra_ ? dra_->Ready() : CheckDraUnused(*ledger_.snapshot());
}

api::Status Daemon::Status() const {
  // Asked first, so that a status that says "ready" has the hardware in it.
  const bool ready = Ready().ok();
  const DraStatus dra = dra_ ? dra_->Status() : DraStatus();
  const PodsByUid pods = dra.active ? cache_->WatchedPods() : PodsByUid();
  api::Status status = Report(*ledger_.snapshot(), &specs_, usage_meter_.usages(), pods);
  status.set_version(ACCELSLICE_VERSION);
  status.set_ready(ready);
  status.set_node(ValidUtf8(flags_.node_name));
  status.set_scheduler(std::string(Name(flags_.scheduler)));
  ReportConfig(*config_.Get(), status);
  ReportActivity(plugin_.Status(), inventory_.WorkerRestarts(), status);
  ReportDra(dra, pods, status);
  if (evictor_) ReportEvictions(Evictor::kEventReason, evictor_->evictions(), status);
  if (preemptor_) ReportEvictions(Preemptor::kEventReason, preemptor_->evictions(), status);
  if (failed_device_evictor_)
    ReportEvictions(FailedDeviceEvictor::kEventReason, failed_device_evictor_->evictions(), status);
  CheckProgress().IgnoreError();  // A loop that is stuck cannot report itself.
  for (const std::string& problem : problems_.List()) status.add_problems(ValidUtf8(problem));
  return status;
}

void Daemon::Withdraw(Duration limit) {
  if (patcher_ == nullptr) return;
  plugin_.publisher().Withdraw();
  if (dra_) dra_->Withdraw();
  const auto done = [&] { return plugin_.publisher().settled() && (!dra_ || dra_->IsWithdrawn()); };
  Clock& clock = loop_.clock();
  const TimePoint deadline = clock.Now() + limit;
  while (!done() && clock.Now() < deadline) clock.SleepFor(std::chrono::milliseconds(10));
}

absl::StatusOr<std::string> Daemon::Cordon(const std::string& device,
                                           const std::optional<std::string>& reason) {
  if (reason) RETURN_IF_ERROR(CheckCordonReason(*reason));
  ASSIGN_OR_RETURN(const std::vector<DeviceId> ids, ledger_.Cordon(device, reason));
  const api::Status status = Status();
  return absl::StrJoin(ids, "\n", [&](std::string* lines, const DeviceId& id) {
    absl::StrAppend(lines, id.str(), reason ? " cordoned" : " uncordoned");
    const auto found = std::ranges::find(status.devices(), id.str(), &api::Device::id);
    if (found == status.devices().end()) return;
    if (reason && !found->grants().empty())
      absl::StrAppend(lines, "\n  on it: ", Printable(Holders(*found)));
    if (!reason && std::ranges::count(found->cordoned_by(), kByAnnotation) > 0)
      absl::StrAppend(lines, "\n  the node's annotation ", kCordonAnnotation, " still cordons it");
  });
}

absl::StatusOr<std::string> Daemon::Dismiss(const std::string& device) {
  ASSIGN_OR_RETURN(const std::vector<DeviceId> ids, DismissDevices(device, ledger_, inventory_));
  return absl::StrJoin(ids, "\n", [](std::string* lines, const DeviceId& id) {
    absl::StrAppend(lines, id.str(), " dismissed");
  });
}

}  // namespace accelslice
