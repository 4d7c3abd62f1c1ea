#include "daemon/deviceplugin/responses.h"

#include "daemon/cdi/specs.h"
#include "daemon/kubelet/checkpoint.h"

namespace accelslice {

v1beta1::ListAndWatchResponse ToWire(const DeviceList& list) {
  v1beta1::ListAndWatchResponse response;
  for (const DeviceList::Entry& entry : list.entries) {
    v1beta1::Device& device = *response.add_devices();
    device.set_id(entry.id);
    device.set_health(entry.healthy ? "Healthy" : "Unhealthy");
    if (entry.numa_node) device.mutable_topology()->add_nodes()->set_id(*entry.numa_node);
  }
  return response;
}

v1beta1::ContainerAllocateResponse ToWire(const Allocation& allocation, const std::string& resource,
                                          const HostRoot& root) {
  v1beta1::ContainerAllocateResponse reply;
  reply.mutable_envs()->insert(allocation.edits.env.begin(), allocation.edits.env.end());
  for (const DeviceNode& node : allocation.edits.nodes) {
    if (node.number) continue;  // The runtime would look for it on the host.
    v1beta1::DeviceSpec& spec = *reply.add_devices();
    spec.set_container_path(node.container_path);
    spec.set_host_path(root.Path(node.host_path));
    spec.set_permissions("rw");
  }
  for (const Mount& mount : allocation.edits.mounts) {
    v1beta1::Mount& spec = *reply.add_mounts();
    spec.set_container_path(mount.container_path);
    spec.set_host_path(root.Path(mount.host_path));
    spec.set_read_only(mount.read_only);
  }
  if (allocation.has_cdi_name) {
    reply.add_cdi_devices()->set_name(absl::StrCat(kCdiKind, "=", allocation.allocation_id));
  } else {
    (*reply.mutable_annotations())[AllocationIdAnnotation(resource)] = allocation.allocation_id;
  }
  return reply;
}

}  // namespace accelslice
