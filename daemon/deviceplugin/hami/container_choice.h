// Turns a device that was chosen for a container into what the ledger is asked for. Pure.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "daemon/deviceplugin/hami/annotations.h"
#include "daemon/deviceplugin/hami/hami_pools.h"
#include "daemon/kube/api.h"

namespace accelslice {

template <typename... Pieces>
absl::Status Refuse(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Zero where it states none, which both schedulers take as all.
int64_t LimitOf(const PodObject::Container& container, const std::string& resource);

// Sets the resource, and either one whole device or the slice's request and device. Refuses a
// choice that is not of the pool's devices, or exceeds the container's limits.
absl::StatusOr<ContainerRequest> ContainerRequestOf(const PodObject::Container& container,
                                                    const Choice& choice,
                                                    const std::string& shape_name,
                                                    const HamiPool& pool);

}  // namespace accelslice
