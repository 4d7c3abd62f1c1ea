#include "daemon/dra/pool_health.h"

#include <algorithm>

#include "daemon/dra/claim_request.h"
#include "daemon/dra/resource_pool.h"

namespace accelslice {
namespace {

Health HealthOf(const Snapshot& snapshot, const DeviceId& id) {
  const absl::StatusOr<Snapshot::Found> found = snapshot.Find(id);
  if (found.ok()) return found->device->health;
  const std::string reason(found.status().message());
  const bool scanned = std::ranges::any_of(snapshot.backends, [&](const auto& entry) {
    return id.str().starts_with(entry.first + "-");
  });
  return scanned ? Health::Unhealthy(reason) : Health::Unknown(reason);
}

}  // namespace

std::map<std::string, Health> PoolHealth(const Snapshot& snapshot) {
  std::map<std::string, Health> health;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const DeviceId& id : scanned->given_to_dra) {
      for (const std::string& name : PoolNamesOf(snapshot, id))
        health[name] = HealthOf(snapshot, id);
    }
  }
  for (const auto& [uid, grant] : snapshot.GrantsOf(FrontEnd::kDra)) {
    for (const ContainerRequest& result : grant->request.containers)
      health[PoolEntryOf(result)] = HealthOf(snapshot, DeviceOf(result));
  }
  return health;
}

}  // namespace accelslice
