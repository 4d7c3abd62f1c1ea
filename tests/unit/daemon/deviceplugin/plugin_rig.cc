#include "tests/unit/daemon/deviceplugin/plugin_rig.h"

#include "daemon/deviceplugin/responses.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr sim::QosClass kQos = sim::QosClass::kBestEffort;

}  // namespace

PluginRig::PluginRig()
    : publisher_(loop_, ledger(), mode_, allocator_, resolver_, waiting_, nullptr,
                 [this](const std::string& resource, const DeviceList& list) {
                   allocator_.Learn(resource, list);
                   lists_[resource] = list;
                 }),
      server_(sim::KubeletServer::Start(files_.Path("/kubelet.sock"), files_.Path("/pods.sock"),
                                        {.on_list = [this] { return ListPods(); }})
                  .value()) {
  EXPECT_OK(cgroups_.CreateParents());
  WriteCheckpoint();
}

void PluginRig::FindCards(size_t cards) {
  rig_.backends = {SimulatedDevices("mi210", cards)};
  rig_.Scan();
  RunFor({});
}

std::vector<std::string> PluginRig::HealthyIds(const std::string& resource) {
  std::vector<std::string> ids;
  for (const DeviceList::Entry& entry : lists_[resource].entries) {
    if (entry.healthy) ids.push_back(entry.id);
  }
  return ids;
}

void PluginRig::RunFor(Duration duration) {
  // As the garbage collector does when the checkpoint is written.
  resolver_.Sync().IgnoreError();
  const TimePoint end = clock_.Now() + duration;
  while (true) {
    loop_.RunDueTasks();
    loop_.Join();
    if (clock_.Now() >= end) return;
    clock_.Advance(std::chrono::milliseconds(100));
  }
}

void PluginRig::Allocate(const sim::Pod& pod) {
  const MutexLock lock(mutex_);
  pods_[pod.name] = pod;
  for (const sim::Container& container : pod.containers) {
    for (const auto& [resource, count] : container.limits) {
      const std::vector<std::string> ids = FreeIds(resource, count);
      ASSERT_EQ(ids.size(), count) << "the node lists too few of " << resource;
      sim::PodDevicesEntry entry = {container.name, resource};
      for (const std::string& id : ids) entry.numa_node_by_id[id] = -1;
      entry.reply = ToWire(allocator_.Allocate(resource, ids).value(), resource, HostRoot("/"));
      entries_[pod.name].push_back(std::move(entry));
    }
  }
  ASSERT_OK(cgroups_.SetPopulated(pod.name, kQos, true));
}

void PluginRig::WriteCheckpoint() {
  const MutexLock lock(mutex_);
  files_.Write(kCheckpoint, sim::FormatCheckpoint(entries_));
}

void PluginRig::Admit(const sim::Pod& pod) {
  Allocate(pod);
  WriteCheckpoint();
}

void PluginRig::Inherit(const std::string& pod, const Device& card) {
  {
    const MutexLock lock(mutex_);
    pods_[pod] = WholePod(pod);
    entries_[pod] = {{"main", kGpu, {{card.pci_address.ToString(), -1}}}};
  }
  WriteCheckpoint();
  ASSERT_OK(cgroups_.SetPopulated(pod, kQos, true));
}

absl::Status PluginRig::Start(const std::string& pod) {
  for (const sim::PodDevicesEntry& entry : EntriesOf(pod)) {
    std::vector<std::string> ids;
    ids.reserve(entry.numa_node_by_id.size());
    for (const auto& [id, numa_node] : entry.numa_node_by_id) ids.push_back(id);
    RETURN_IF_ERROR(pre_start_.Handle(entry.resource, ids));
  }
  return absl::OkStatus();
}

absl::Status PluginRig::AdmitAndStart(const sim::Pod& pod) {
  Admit(pod);
  return Start(pod.name);
}

void PluginRig::StopProcesses(const std::string& pod) {
  ASSERT_OK(cgroups_.SetPopulated(pod, kQos, false));
}

void PluginRig::DropFromCheckpoint(const std::string& pod) {
  {
    const MutexLock lock(mutex_);
    pods_.erase(pod);
    entries_.erase(pod);
  }
  WriteCheckpoint();
}

std::vector<sim::PodDevicesEntry> PluginRig::EntriesOf(const std::string& pod) {
  const MutexLock lock(mutex_);
  return entries_.at(pod);
}

std::vector<std::string> PluginRig::FreeIds(const std::string& resource, size_t count) {
  std::set<std::string> taken;
  for (const auto& [pod, entries] : entries_) {
    for (const sim::PodDevicesEntry& entry : entries) {
      for (const auto& [id, numa_node] : entry.numa_node_by_id) taken.insert(id);
    }
  }
  std::vector<std::string> ids;
  for (const DeviceList::Entry& entry : lists_[resource].entries) {
    if (ids.size() < count && entry.healthy && !taken.contains(entry.id)) ids.push_back(entry.id);
  }
  return ids;
}

v1::ListPodResourcesResponse PluginRig::ListPods() {
  ++lists_of_pods_;
  listing_pods_.Pass();
  const MutexLock lock(mutex_);
  v1::ListPodResourcesResponse response;
  for (const auto& [name, pod] : pods_) {
    *response.add_pod_resources() = sim::DescribePod(pod, entries_[name]);
  }
  return response;
}

}  // namespace accelslice
