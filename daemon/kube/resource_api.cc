#include "daemon/kube/resource_api.h"

#include "daemon/kube/collection.h"
#include "daemon/kube/resource_json.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr char kGroupPath[] = "/apis/resource.k8s.io/v1";
constexpr char kSlicesPath[] = "/apis/resource.k8s.io/v1/resourceslices";

// For a call to the collection itself, which every cluster with the API has.
template <typename T>
absl::StatusOr<T> ExplainNotFound(absl::StatusOr<T> result) {
  if (!absl::IsNotFound(result.status())) return result;
  return absl::UnimplementedError(
      "the cluster does not serve resource.k8s.io/v1, which came with Kubernetes 1.34; upgrade it, "
      "or set api: device-plugin");
}

class SliceCollection : public Collection<ResourceSliceObject> {
 public:
  SliceCollection(Transport& transport, const std::string& node_name)
      : Collection(transport,
                   absl::StrCat(kSlicesPath, "?fieldSelector=spec.nodeName%3D", node_name,
                                ",spec.driver%3D", kDraDriver),
                   ReadResourceSlice) {}

  absl::StatusOr<ObjectList<ResourceSliceObject>> List() override {
    return ExplainNotFound(Collection::List());
  }
};

class ResourceClient : public ResourceApi {
 public:
  ResourceClient(Credentials credentials, std::string node_name, Clock& clock)
      : transport_(std::move(credentials), clock), node_name_(std::move(node_name)) {}

  absl::StatusOr<ClaimObject> GetClaim(const std::string& name_space,
                                       const std::string& name) override {
    RETURN_IF_ERROR(CheckName(name_space));
    RETURN_IF_ERROR(CheckName(name));
    return GetObject(transport_,
                     absl::StrCat(kGroupPath, "/namespaces/", name_space, "/resourceclaims/", name),
                     ReadClaim);
  }

  ListWatch<ResourceSliceObject>& slices() override { return slices_; }

  absl::StatusOr<ResourceSliceObject> CreateSlice(const ResourceSliceObject& slice) override {
    return ExplainNotFound(Write("POST", kSlicesPath, slice));
  }

  absl::StatusOr<ResourceSliceObject> UpdateSlice(const ResourceSliceObject& slice) override {
    RETURN_IF_ERROR(CheckName(slice.name));
    return Write("PUT", absl::StrCat(kSlicesPath, "/", slice.name), slice);
  }

  absl::Status DeleteSlice(const std::string& name) override {
    RETURN_IF_ERROR(CheckName(name));
    return transport_.Send({"DELETE", absl::StrCat(kSlicesPath, "/", name)}).status();
  }

  absl::StatusOr<DraFeatures> FindFeatures() override {
    ASSIGN_OR_RETURN(const DraFeatures shares,
                     FeaturesKeptOf({.allow_multiple_allocations = true}));
    // With the gate on, 1.34 refuses this, since it wants the counters in the device's own slice.
    // It would refuse our pool for the same reason.
    const auto counters = FeaturesKeptOf({.consumes_counters = {{"probe", {{"probe", 1}}}}});
    if (!absl::IsInvalidArgument(counters.status())) RETURN_IF_ERROR(counters.status());
    return DraFeatures{shares.consumable_capacity,
                       counters.ok() && counters->partitionable_devices};
  }

 private:
  absl::StatusOr<DraFeatures> FeaturesKeptOf(ResourceDevice device) {
    device.name = "probe";
    const ResourceSliceObject slice = {.name = "accelslice-probe-",
                                       .pool = node_name_,
                                       .slice_count = 1,
                                       .content = {.devices = {std::move(device)}}};
    ASSIGN_OR_RETURN(
        const ResourceSliceObject kept,
        ExplainNotFound(Write("POST", absl::StrCat(kSlicesPath, "?dryRun=All"), slice)));
    return FeaturesOf(kept.content);
  }

  absl::StatusOr<ResourceSliceObject> Write(const std::string& method, const std::string& path,
                                            const ResourceSliceObject& slice) {
    ASSIGN_OR_RETURN(const std::string stored,
                     SendObject(transport_, method, path, WriteResourceSlice(slice, node_name_)));
    return ParseReply(stored, path, ReadResourceSlice);
  }

  Transport transport_;
  const std::string node_name_;
  SliceCollection slices_{transport_, node_name_};
};

}  // namespace

absl::StatusOr<std::unique_ptr<ResourceApi>> ConnectResourceApi(const std::string& kubeconfig,
                                                                std::string node_name,
                                                                Clock& clock) {
  ASSIGN_OR_RETURN(Credentials credentials, NodeCredentials(kubeconfig, node_name));
  return std::make_unique<ResourceClient>(std::move(credentials), std::move(node_name), clock);
}

DraFeatures FeaturesOf(const SliceContent& content) {
  DraFeatures features = {.partitionable_devices = !content.shared_counters.empty()};
  for (const ResourceDevice& device : content.devices) {
    features.consumable_capacity |= device.allow_multiple_allocations;
    features.partitionable_devices |= !device.consumes_counters.empty();
  }
  return features;
}

std::string MissingGates(DraFeatures features) {
  if (features.consumable_capacity)
    return features.partitionable_devices ? "" : "the feature gate DRAPartitionableDevices";
  return features.partitionable_devices
             ? "the feature gate DRAConsumableCapacity"
             : "the feature gates DRAConsumableCapacity and DRAPartitionableDevices";
}

}  // namespace accelslice
