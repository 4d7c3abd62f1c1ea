// `accelslice await-registration`: tells a booting node when its kubelet may learn of its pods.
//
// After a reboot the kubelet fails each pod whose resource has no device list yet. It judges them
// as soon as the API server has named them, which can be the moment that it begins to take
// registrations. So no plugin can be early enough, and accelslice-boot.service holds the pods back.

#include <iostream>
#include <set>

#include "absl/strings/str_join.h"
#include "daemon/base/clock.h"
#include "daemon/commands/commands.h"
#include "daemon/kubelet/pod_resources.h"
#include "daemon/ledger/state_file.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr std::chrono::milliseconds kPause{200};

// A resource's first list has all the ids of its grants, whether or not their driver has come.
absl::StatusOr<std::set<std::string>> HeldResources(const std::string& state_dir) {
  ASSIGN_OR_RETURN(const Records records, ReadRecords(state_dir));
  std::set<std::string> resources;
  for (const auto& [uid, grant] : records.grants) {
    if (grant->request.front_end != FrontEnd::kDevicePlugin) continue;
    for (const ContainerRequest& container : grant->request.containers) {
      for (const auto& [resource, ids] : container.ids) resources.insert(resource);
    }
  }
  return resources;
}

}  // namespace

absl::Status AwaitRegistration(const Flags& flags) {
  std::set<std::string> announced;
  for (Clock clock;; clock.SleepFor(kPause)) {
    // Read each time, since the daemon may release the last grant of a resource meanwhile.
    ASSIGN_OR_RETURN(std::set<std::string> awaited, HeldResources(flags.state_dir));
    if (const auto listed = AllocatableResources(flags.pod_resources_socket); listed.ok()) {
      for (const std::string& resource : *listed) awaited.erase(resource);
    }
    if (awaited.empty()) return absl::OkStatus();
    if (awaited == announced) continue;
    std::cout << "waiting for the kubelet to list " << absl::StrJoin(awaited, ", ") << "\n"
              << std::flush;
    announced = std::move(awaited);
  }
}

}  // namespace accelslice
