#include "daemon/dra/dra_plugin.h"

#include <algorithm>
#include <utility>

#include "daemon/base/log.h"
#include "daemon/dra/claim_request.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// The kubelet looks for new sockets once a second.
constexpr std::chrono::seconds kRegistrationPatience{10};
constexpr std::chrono::seconds kRetryDelay{1};

bool NeedsDra(const Snapshot& snapshot) {
  return GivesDevicesToDra(snapshot) || HoldsClaims(snapshot);
}

}  // namespace

absl::Status CheckDraUnused(const Snapshot& snapshot) {
  if (!NeedsDra(snapshot)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "claims cannot be served without API access; give the daemon a service account or "
      "--kubeconfig, and --node-name");
}

DraPlugin::DraPlugin(Loop& loop, const Options& options, const LiveConfig& config, Ledger& ledger,
                     Api& api, ResourceApi& resources, ClusterCache& cache, UnreadSpecs& unread,
                     Problems& problems)
    : registry_directory_(options.registry_directory),
      ledger_(ledger),
      cache_(cache),
      problems_(problems),
      waiting_(loop.clock()),
      processes_(cache, options.cgroup_root),
      preparer_(options.node_name, ledger, resources, cache, processes_, waiting_),
      collector_(loop, options.node_name, ledger, resources, cache, processes_, problems),
      warner_(
          loop, ledger, api, cache, [this] { return publisher_.state().features; }, problems),
      publisher_(loop, options.node_name, options.backends, ledger, resources, cache, problems,
                 [this] { warner_.Wake(); }),
      sockets_(loop, registry_directory_, "--plugin-registry-dir",
               [this](FileDescriptor connection, const std::string& /*driver*/) {
                 server_.Serve(std::move(connection));
               }),
      socket_task_(loop.Add({.name = "keeping the DRA socket"},
                            std::bind_front(&DraPlugin::KeepSocket, this))),
      server_(options.node_name, ledger, preparer_, unread, config,
              std::bind_front(&DraPlugin::ObserveRegistration, this)) {
  // The ledger may call its listeners after this is gone, so ours touches only the loop's own task.
  Loop::Task& observer = loop.Add({.name = "waking the DRA driver"}, [this](TimePoint) {
    ObserveLedger();
    return kNever;
  });
  ledger.Subscribe([&observer] { observer.Wake(); });
  cache.SubscribeToPods([this] {
    if (!active_) return;
    collector_.Wake();
    warner_.Wake();
  });
  ObserveLedger();
}

absl::Status DraPlugin::Ready() const {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  if (!NeedsDra(*snapshot)) return absl::OkStatus();
  RETURN_IF_ERROR(Annotate(Registration(), "DRA"));
  const PoolPublisher::State pool = publisher_.state();
  if (pool.ever_published || !GivesDevicesToDra(*snapshot)) return absl::OkStatus();
  return Annotate(pool.published, "DRA");
}

DraStatus DraPlugin::Status() const {
  if (!active_) return {};
  const PoolPublisher::State pool = publisher_.state();
  const std::string gates = pool.features ? MissingGates(*pool.features) : "";
  return {.active = true,
          .registered = Registration().ok(),
          .published = pool.published.ok() && !pool.withdrawn,
          .whole_only_reason = gates.empty() ? "" : "the cluster lacks " + gates,
          .waiting = waiting_.List(),
          .calls = server_.calls().ByMethod()};
}

void DraPlugin::Withdraw() {
  if (active_) publisher_.Withdraw();
}

bool DraPlugin::IsWithdrawn() const {
  if (!active_) return true;
  if (!publisher_.state().withdrawn) return false;
  std::set<std::pair<std::string, std::string>> answered;
  for (const auto& [uid, grant] : ledger_.snapshot()->GrantsOf(FrontEnd::kDra))
    answered.emplace(grant->request.owner.name_space, grant->request.owner.name);
  for (const WaitingClaim& waiting : waiting_.List())
    answered.emplace(waiting.claim.name_space, waiting.claim.name);
  for (const auto& [uid, object] : cache_.WatchedPods()) {
    if (!object.pending || object.deleting) continue;
    for (const PodObject::Container& container : object.containers) {
      for (const PodObject::ClaimUse& use : container.claims) {
        if (!answered.contains({object.pod.name_space, use.claim})) return false;
      }
    }
  }
  return true;
}

void DraPlugin::ObserveLedger() {
  if (!active_) {
    if (!NeedsDra(*ledger_.snapshot())) return;
    active_ = true;
    socket_task_.Wake();
  }
  publisher_.Wake();
  collector_.Wake();
  warner_.Wake();
}

void DraPlugin::ObserveRegistration(const absl::Status& verdict) {
  if (verdict.ok()) Log(LogLevel::kInfo, "registered the DRA driver ", kDraDriver);
  const MutexLock lock(mutex_);
  registration_ = verdict;
  registration_due_ = {};
  socket_task_.Wake();
}

TimePoint DraPlugin::KeepSocket(TimePoint now) {
  if (!active_) return kNever;
  cache_.WatchNode();
  cache_.WatchPods();
  const bool watched = socket_task_.WatchDirectory(registry_directory_);
  const MutexLock lock(mutex_);
  const absl::StatusOr<std::string> socket = sockets_.Ensure(kDraDriver);
  if (!socket.ok()) {
    registration_ = socket.status();
    registration_due_ = {};
  } else if (std::exchange(socket_, *socket) != *socket) {
    registration_ = absl::UnavailableError(absl::StrCat(
        "the kubelet has not called at ", registry_directory_, " (--plugin-registry-dir)"));
    registration_due_ = now + kRegistrationPatience;
  }
  publisher_.SetRegistered(registration_.ok());
  const bool patient = now < registration_due_;
  problems_.Report("DRA: registering with the kubelet", patient ? absl::OkStatus() : registration_);
  if (!watched || !socket.ok()) return now + kRetryDelay;
  return patient ? registration_due_ : kNever;
}

absl::Status DraPlugin::Registration() const {
  const MutexLock lock(mutex_);
  return registration_;
}

}  // namespace accelslice
