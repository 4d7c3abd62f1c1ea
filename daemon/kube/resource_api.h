// The calls to resource.k8s.io/v1, about our driver on this node. Errors are as in api.h, and a
// cluster without that API is kUnimplemented. Thread-safe.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/kube/api.h"
#include "daemon/kube/resource_objects.h"

namespace accelslice {

class ResourceApi {
 public:
  virtual ~ResourceApi() = default;

  // Whichever claim has the name now. A cluster without the API has none.
  virtual absl::StatusOr<ClaimObject> GetClaim(const std::string& name_space,
                                               const std::string& name) = 0;

  virtual ListWatch<ResourceSliceObject>& slices() = 0;
  // These two return what the server has stored. It adds a random ending to a new slice's name.
  virtual absl::StatusOr<ResourceSliceObject> CreateSlice(const ResourceSliceObject& slice) = 0;
  // kAborted if the slice has changed since its resource version.
  virtual absl::StatusOr<ResourceSliceObject> UpdateSlice(const ResourceSliceObject& slice) = 0;
  virtual absl::Status DeleteSlice(const std::string& name) = 0;

  // Asks by dry runs which fields the server keeps.
  virtual absl::StatusOr<DraFeatures> FindFeatures() = 0;
};

// As ConnectApi. It has connections of its own, so that a throttled call holds up no other client.
absl::StatusOr<std::unique_ptr<ResourceApi>> ConnectResourceApi(const std::string& kubeconfig,
                                                                std::string node_name,
                                                                Clock& clock);

// Those that `content` relies on.
DraFeatures FeaturesOf(const SliceContent& content);
// Such as "the feature gate DRAConsumableCapacity"; empty if none is missing.
std::string MissingGates(DraFeatures features);

}  // namespace accelslice
