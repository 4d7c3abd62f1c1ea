// resource.k8s.io in memory, for credentials that may not watch. The slices are thread-safe.
#pragma once

#include "daemon/base/mutex.h"
#include "daemon/kube/resource_api.h"
#include "hal/status.h"

namespace accelslice {

class FakeResourceApi : public ResourceApi, ListWatch<ResourceSliceObject> {
 public:
  absl::StatusOr<ClaimObject> GetClaim(const std::string&, const std::string& name) override {
    const MutexLock lock(mutex_);
    ++claim_reads;
    RETURN_IF_ERROR(error);
    if (claims.contains(name)) return claims[name];
    return absl::NotFoundError(name);
  }

  ListWatch<ResourceSliceObject>& slices() override { return *this; }
  absl::StatusOr<ResourceSliceObject> CreateSlice(const ResourceSliceObject& slice) override {
    ResourceSliceObject named = slice;
    absl::StrAppend(&named.name, writes);
    return UpdateSlice(named);
  }
  absl::StatusOr<ResourceSliceObject> UpdateSlice(const ResourceSliceObject& slice) override {
    const MutexLock lock(mutex_);
    ++writes;
    RETURN_IF_ERROR(error);
    ResourceSliceObject& stored = slices_[slice.name] = slice;
    stored.uid = slice.name;
    stored.resource_version = absl::StrCat(stored.spec_generation = writes);
    for (ResourceDevice& device : stored.content.devices) on_store(device);
    return stored;
  }
  absl::Status DeleteSlice(const std::string& name) override {
    const MutexLock lock(mutex_);
    slices_.erase(name);
    return absl::OkStatus();
  }
  absl::StatusOr<DraFeatures> FindFeatures() override { return features; }

  std::map<std::string, ClaimObject> claims;  // By name.
  DraFeatures features = {true, true};
  absl::Status error;  // Of reading a claim, and of writing a slice.
  std::function<void(ResourceDevice&)> on_store = [](ResourceDevice&) {};
  int claim_reads = 0;
  int writes = 0;

 private:
  absl::StatusOr<ObjectList<ResourceSliceObject>> List() override {
    const MutexLock lock(mutex_);
    return ObjectList<ResourceSliceObject>{slices_, "1"};
  }
  absl::Status Watch(const std::string&, const OnEvent&, std::stop_token) override {
    return absl::PermissionDeniedError("forbidden");
  }

  Mutex mutex_;
  std::map<std::string, ResourceSliceObject> slices_;  // By name, which is also the UID.
};

}  // namespace accelslice
