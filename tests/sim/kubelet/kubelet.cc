#include "tests/sim/kubelet/kubelet.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "hal/files.h"
#include "hal/status.h"
#include "tests/sim/kubelet/rpc.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

v1::AllocatableResourcesResponse HealthyDevices(const Plugins& plugins) {
  v1::AllocatableResourcesResponse response;
  for (const auto& [resource, count] : plugins.Allocatable()) {
    for (const auto& [id, listed] : plugins.Listing(resource)) {
      if (!listed.healthy) continue;
      v1::ContainerDevices& devices = *response.add_devices();
      devices.set_resource_name(resource);
      devices.add_device_ids(id);
    }
  }
  return response;
}

}  // namespace
namespace {

std::vector<std::string> IdsOf(const PodDevicesEntry& entry) {
  std::vector<std::string> ids;
  ids.reserve(entry.numa_node_by_id.size());
  for (const auto& [id, numa_node] : entry.numa_node_by_id) ids.push_back(id);
  return ids;
}

}  // namespace

Kubelet::Kubelet(Options options)
    : options_(std::move(options)),
      cgroups_(options_.cgroup_root, options_.cgroups),
      runtime_(options_.cdi_dir),
      random_(1),
      plugins_(options_.device_plugin_dir, [this] { OnListing(); }) {}

Kubelet::~Kubelet() = default;

absl::Status Kubelet::Start() {
  const std::filesystem::path directory = options_.device_plugin_dir;
  RETURN_IF_ERROR(cgroups_.CreateParents());
  RETURN_IF_ERROR(MakeDirectories(directory));
  RETURN_IF_ERROR(
      MakeDirectories(std::filesystem::path(options_.pod_resources_socket).parent_path()));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(directory));
  for (const std::string& name : names) {
    if (std::filesystem::is_socket(directory / name)) RETURN_IF_ERROR(RemoveTree(directory / name));
  }
  ASSIGN_OR_RETURN(
      server_,
      KubeletServer::Start(
          directory / "kubelet.sock", options_.pod_resources_socket,
          {.on_register = [this](const auto& request) { return plugins_.Register(request); },
           .on_list = [this] { return List(); },
           .on_get_allocatable = [this] { return HealthyDevices(plugins_); }}));
  return absl::OkStatus();
}

void Kubelet::Stop() {
  server_.reset();
  plugins_.Forget();
  MutexLock lock(mutex_);
  knows_pods_ = false;
}

absl::Status Kubelet::Restart() {
  Stop();
  return Start();
}

absl::Status Kubelet::Readmit() {
  MutexLock lock(mutex_);
  knows_pods_ = true;
  ForgetEndedPods();
  for (const auto& [uid, entries] : entries_) {
    for (const PodDevicesEntry& entry : entries) {
      IdListing listing = plugins_.Listing(entry.resource);
      for (const std::string& id : IdsOf(entry)) {
        if (listing[id].healthy) continue;
        return absl::FailedPreconditionError(absl::StrFormat(
            "pod %s holds %s of %s, which is not listed as healthy", uid, id, entry.resource));
      }
    }
  }
  return absl::OkStatus();
}

template <typename Range>
std::vector<std::ranges::range_value_t<Range>> Kubelet::Shuffled(const Range& items) {
  std::vector<std::ranges::range_value_t<Range>> shuffled(items.begin(), items.end());
  MutexLock lock(mutex_);
  std::ranges::shuffle(shuffled, random_);
  return shuffled;
}

absl::Status Kubelet::Admit(const Pod& pod) {
  MutexLock admission_lock(admission_mutex_);
  std::string uid;
  {
    MutexLock lock(mutex_);
    if (pods_.contains(pod.name) && pods_.at(pod.name).active) {
      return absl::AlreadyExistsError("there is already a pod " + pod.name);
    }
    uid = NewUid();
    pods_[pod.name] = {pod, uid};
    knows_pods_ = true;
    ForgetEndedPods();
  }
  std::map<std::string, std::set<std::string>> reusable;
  for (const Container& container : pod.containers) {
    const std::vector<std::pair<std::string, int>> limits(container.limits.begin(),
                                                          container.limits.end());
    for (const auto& [resource, count] : Shuffled(limits)) {
      absl::StatusOr<PodDevicesEntry> entry = Allocate(resource, count, reusable[resource]);
      MutexLock lock(mutex_);
      if (!entry.ok()) {
        pods_.erase(pod.name);
        any_ended_ = true;
        return Annotate(entry.status(), "UnexpectedAdmissionError");
      }
      for (const std::string& id : IdsOf(*entry)) {
        if (container.kind == Container::Kind::kInit) {
          reusable[resource].insert(id);
        } else {
          reusable[resource].erase(id);
        }
      }
      entry->container = container.name;
      entries_[uid].push_back(*std::move(entry));
    }
    MutexLock lock(mutex_);
    RETURN_IF_ERROR(WriteCheckpoint());
  }
  return cgroups_.SetPopulated(uid, pod.qos, true);
}

absl::Status Kubelet::Seed(const Pod& pod, PodDevicesEntry entry) {
  MutexLock lock(mutex_);
  const std::string uid = NewUid();
  pods_[pod.name] = {pod, uid};
  entries_[uid].push_back(std::move(entry));
  RETURN_IF_ERROR(cgroups_.SetPopulated(uid, pod.qos, true));
  return WriteCheckpoint();
}

absl::Status Kubelet::LoadCheckpoint(const std::string& text,
                                     const std::map<std::string, Pod>& pods_by_uid) {
  MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(entries_, ParseCheckpoint(text));
  for (const auto& [uid, pod] : pods_by_uid) {
    pods_[pod.name] = {pod, uid};
    RETURN_IF_ERROR(cgroups_.SetPopulated(uid, pod.qos, true));
  }
  return WriteCheckpoint();
}

absl::StatusOr<PodDevicesEntry> Kubelet::Allocate(const std::string& resource, int count,
                                                  const std::set<std::string>& reusable) {
  IdListing listing = plugins_.Listing(resource);
  std::set<std::string> free;
  for (const auto& [id, listed] : listing) {
    if (listed.healthy) free.insert(id);
  }
  {
    MutexLock lock(mutex_);
    for (const auto& [uid, entries] : entries_) {
      for (const PodDevicesEntry& held : entries) {
        if (held.resource != resource) continue;
        for (const auto& [id, numa_node] : held.numa_node_by_id) free.erase(id);
      }
    }
  }

  std::vector<std::string> ids = Shuffled(reusable);
  if (std::ssize(ids) < count) {
    std::vector<std::string> available = Shuffled(free);
    available.insert(available.end(), ids.begin(), ids.end());
    if (std::ssize(available) < count) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "requested %d of %s, and %d are available", count, resource, available.size()));
    }
    ASSIGN_OR_RETURN(std::vector<std::string> candidates,
                     plugins_.Prefer(resource, available, ids, count));
    candidates.insert(candidates.end(), available.begin(), available.end());
    for (const std::string& id : candidates) {
      if (free.erase(id) > 0) ids.push_back(id);
    }
  }
  ids.resize(count);

  PodDevicesEntry entry{.resource = resource};
  for (const std::string& id : ids) entry.numa_node_by_id[id] = listing[id].numa_node;
  ASSIGN_OR_RETURN(entry.reply, plugins_.Allocate(resource, ids));
  return entry;
}

absl::StatusOr<PodView> Kubelet::StartPod(const std::string& name) {
  ASSIGN_OR_RETURN(const PodRecord record, Find(name));
  std::vector<PodDevicesEntry> entries;
  {
    MutexLock lock(mutex_);
    if (entries_.contains(record.uid)) entries = entries_.at(record.uid);
  }
  PodView view;
  for (const Container& container : record.pod.containers) {
    std::vector<v1beta1::ContainerAllocateResponse> replies;
    for (const PodDevicesEntry& entry : Shuffled(entries)) {
      if (entry.container != container.name) continue;
      // A restarted kubelet skips the call until the plugin has registered again.
      if (plugins_.Registered(entry.resource)) {
        RETURN_IF_ERROR(plugins_.PreStart(entry.resource, Shuffled(IdsOf(entry))));
      }
      replies.push_back(entry.reply);
    }
    ASSIGN_OR_RETURN(view[container.name], runtime_.CreateContainer(replies, container.env));
  }
  return view;
}

absl::StatusOr<PodView> Kubelet::Run(const Pod& pod) {
  RETURN_IF_ERROR(Admit(pod));
  return StartPod(pod.name);
}

absl::Status Kubelet::EndProcesses(const std::string& name) {
  ASSIGN_OR_RETURN(const PodRecord record, Find(name));
  return cgroups_.SetPopulated(record.uid, record.pod.qos, false);
}

absl::Status Kubelet::ForceDelete(const std::string& name) {
  RETURN_IF_ERROR(Find(name).status());
  MutexLock lock(mutex_);
  pods_.at(name).active = false;
  any_ended_ = true;
  return absl::OkStatus();
}

absl::Status Kubelet::Delete(const std::string& name) {
  ASSIGN_OR_RETURN(const PodRecord record, Find(name));
  RETURN_IF_ERROR(cgroups_.Remove(record.uid, record.pod.qos));
  MutexLock lock(mutex_);
  pods_.erase(name);
  any_ended_ = true;
  return absl::OkStatus();
}

absl::Status Kubelet::CutOffCheckpoint(bool cut_off) {
  MutexLock lock(mutex_);
  cut_off_checkpoint_ = cut_off;
  return WriteCheckpoint();
}

int Kubelet::list_calls() const {
  MutexLock lock(mutex_);
  return list_calls_;
}

absl::StatusOr<v1::ListPodResourcesResponse> Kubelet::List() {
  MutexLock lock(mutex_);
  const TimePoint now = SteadyClock::now();
  const std::chrono::duration<double> idle = now - std::exchange(last_list_, now);
  list_allowance_ = std::min(kListBurst, list_allowance_ + idle.count() * kListsPerSecond);
  if (list_allowance_ < 1) return absl::ResourceExhaustedError("rejected by rate limit");
  --list_allowance_;
  ++list_calls_;

  v1::ListPodResourcesResponse list;
  if (!knows_pods_) return list;
  ForgetEndedPods();
  for (const auto& [name, record] : pods_) {
    if (record.active) *list.add_pod_resources() = DescribePod(record.pod, entries_[record.uid]);
  }
  return list;
}

void Kubelet::OnListing() {
  MutexLock lock(mutex_);
  if (const absl::Status status = WriteCheckpoint(); !status.ok()) {
    std::cerr << "stand-in kubelet: " << status << "\n";
  }
}

absl::StatusOr<Kubelet::PodRecord> Kubelet::Find(const std::string& name) const {
  MutexLock lock(mutex_);
  if (!pods_.contains(name)) return absl::NotFoundError("there is no pod " + name);
  return pods_.at(name);
}

std::string Kubelet::NewUid() {
  std::string uid = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
  for (char& digit : uid) {
    if (digit == 'x') digit = "0123456789abcdef"[random_() % 16];
  }
  // A loaded checkpoint may have drawn its UIDs from the same sequence.
  return entries_.contains(uid) ? NewUid() : uid;
}

// Only in memory: the file follows at the next admission or ListAndWatch message.
void Kubelet::ForgetEndedPods() {
  if (!std::exchange(any_ended_, false)) return;
  std::set<std::string> active;
  for (const auto& [name, record] : pods_) {
    if (record.active) active.insert(record.uid);
  }
  std::erase_if(entries_, [&](const auto& entry) { return !active.contains(entry.first); });
}

absl::Status Kubelet::WriteCheckpoint() {
  std::string text = FormatCheckpoint(entries_);
  if (cut_off_checkpoint_) text.resize(text.size() / 2);
  return PutFile(options_.device_plugin_dir + "/kubelet_internal_checkpoint", text);
}

}  // namespace accelslice::sim
