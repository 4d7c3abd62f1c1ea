// The daemon's parts, wired together. They do their work while the loop runs.
#pragma once

#include <list>
#include <memory>
#include <span>

#include "daemon/cdi/spec_directory.h"
#include "daemon/commands/commands.h"
#include "daemon/config/reloader.h"
#include "daemon/deviceplugin/allocatable_patcher.h"
#include "daemon/deviceplugin/device_plugin.h"
#include "daemon/deviceplugin/hami/hami_mode.h"
#include "daemon/deviceplugin/hami/node_annotator.h"
#include "daemon/deviceplugin/stock/evictor.h"
#include "daemon/deviceplugin/stock/preemptor.h"
#include "daemon/deviceplugin/stock/stock_mode.h"
#include "daemon/dra/dra_plugin.h"
#include "daemon/inventory/inventory.h"
#include "daemon/kubelet/usage_meter.h"
#include "daemon/ledger/idle_memory_watcher.h"
#include "daemon/ledger/ledger.h"
#include "daemon/ledger/reconciler.h"
#include "daemon/ledger/state_file.h"
#include "daemon/maintenance/annotation_follower.h"
#include "daemon/maintenance/failed_device_evictor.h"
#include "daemon/maintenance/known_devices.h"
#include "daemon/status/announcer.h"
#include "proto/status.pb.h"

namespace accelslice {

class Daemon {
 public:
  // `loop`, `backends` and `state` must outlive the daemon.
  static absl::StatusOr<std::unique_ptr<Daemon>> Create(Loop& loop, const Flags& flags,
                                                        const Config& config,
                                                        std::span<const Backend> backends,
                                                        StateFile& state);
  ~Daemon();

  // These three are thread-safe, and wait for no driver and no save.
  absl::Status CheckProgress() const;
  absl::Status Ready() const;
  api::Status Status() const;
  // Keeps the scheduler from sending pods, which could not start once the daemon has gone.
  // Waits up to `limit` for those on their way. Thread-safe.
  void Withdraw(Duration limit);

  // As Ledger::Cordon, with text that names each device and its holders. Thread-safe.
  absl::StatusOr<std::string> Cordon(const std::string& device,
                                     const std::optional<std::string>& reason);
  // Likewise for DismissDevices.
  absl::StatusOr<std::string> Dismiss(const std::string& device);

 private:
  Daemon(Loop& loop, const Flags& flags, const Config& config, std::span<const Backend> backends,
         StateFile& state, Records records, std::unique_ptr<Api> api);

  // Adds the grants of running containers that the state file lacks.
  Records WithRecoveredGrants(Records records, StateFile& state);
  std::unique_ptr<ConfigReloader> FollowConfig(std::span<const Backend> backends);
  // Adds the parts that tell the cluster of devices, and that do what it asks about them.
  void AddMaintenance();
  // Without API access, it only reports when DRA is needed.
  void AddDra();
  // Adds the tasks that notice a stuck lock, and that log whatever is stuck.
  void AddProgressTasks();

  Loop& loop_;
  const StateFile& state_;
  const Flags flags_;
  LiveConfig config_;
  mutable Problems problems_;
  UnreadSpecs unread_specs_;
  SpecDirectory specs_;
  Inventory inventory_;
  Ledger ledger_;
  std::list<Reconciler> reconcilers_;
  IdleMemoryWatcher idle_memory_;
  KnownDevices known_devices_;
  AnnotationFollower annotations_;
  // Those that are pointers depend on API access and on the scheduler, and may be null.
  const std::unique_ptr<Api> api_;
  const std::unique_ptr<ClusterCache> cache_;
  UsageMeter usage_meter_;
  // Null without --config. It comes before the parts that start the node's watch.
  const std::unique_ptr<ConfigReloader> reloader_;
  UnplaceableRequests unplaceable_;
  StockMode stock_mode_{unplaceable_};
  const std::unique_ptr<HamiMode> hami_mode_;
  const std::unique_ptr<AllocatablePatcher> patcher_;
  const std::unique_ptr<NodeAnnotator> annotator_;
  DevicePlugin plugin_;
  const std::unique_ptr<Evictor> evictor_;
  std::unique_ptr<Preemptor> preemptor_;
  // Apart from `api_`, so that a server that throttles events holds up no other call.
  std::unique_ptr<Api> announcer_api_;
  std::unique_ptr<Announcer> announcer_;
  std::unique_ptr<FailedDeviceEvictor> failed_device_evictor_;
  std::unique_ptr<ResourceApi> resource_api_;
  std::unique_ptr<DraPlugin> dra_;
};

}  // namespace accelslice
