#include "daemon/deviceplugin/hami/pod_choices.h"

#include <algorithm>
#include <set>

#include "daemon/deviceplugin/hami/container_choice.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;

// A container that asks for the pool's devices, and what was chosen for it.
struct Consumer {
  const Container* container;
  std::vector<Choice> choices;
  std::vector<std::string> shapes;      // One for each choice.
  std::vector<ContainerRequest> asked;  // One for each device.
  const Assignment* assignment = nullptr;
};

const DeviceId& DeviceOf(const ContainerRequest& asked) {
  return asked.device ? *asked.device : asked.whole.front();
}

// The k-th container with a choice is the k-th that asks. HAMi counts init containers and sidecars;
// Volcano, and HAMi before v2.9, only app containers.
absl::Status ReadChoices(const PodObject& pod, const HamiDevice::Kind& kind,
                         std::vector<Consumer>& consumers) {
  const auto text = pod.annotations.find(kind.allocated_key);
  if (text == pod.annotations.end()) {
    return Refuse(
        "the pod has none, so no device was chosen for it; create it again, with Volcano's or "
        "HAMi's schedulerName and no nodeName. If it had both right, the scheduler had only just "
        "started and did not know this node's devices yet");
  }
  ASSIGN_OR_RETURN(const auto choices, ParseChoices(text->second));
  const auto apps = std::ranges::count_if(consumers, [](const Consumer& consumer) {
    return consumer.container->kind == Container::Kind::kApp;
  });
  if (choices.size() != consumers.size() && std::ssize(choices) != apps) {
    return Refuse("it has devices for ", choices.size(), " containers, but ", consumers.size(),
                  " ask for ", kind.count_resource);
  }
  std::vector<ChosenShape> shapes;
  if (const auto json = pod.annotations.find(kind.shapes_key); json != pod.annotations.end()) {
    ASSIGN_OR_RETURN(shapes, Annotate(ParseShapes(json->second), kind.shapes_key));
  }
  auto consumer = consumers.end() - std::ssize(choices);
  size_t position = 0;
  for (const std::vector<Choice>& chosen : choices) {
    consumer->choices = chosen;
    for (const Choice& choice : chosen) {
      const ChosenShape shape =
          position < shapes.size() ? shapes[position++] : ChosenShape{choice.id};
      if (shape.id != choice.id) return Refuse(kind.shapes_key, " names other devices");
      consumer->shapes.push_back(shape.name);
    }
    ++consumer;
  }
  return absl::OkStatus();
}

absl::Status Resolve(const HamiPool& pool, size_t devices_asked, Consumer& consumer) {
  if (consumer.choices.size() != devices_asked) {
    return Refuse(consumer.choices.size(), " devices were chosen, but its limit is ", devices_asked,
                  " ", pool.kind().count_resource);
  }
  for (size_t i = 0; i < devices_asked; ++i) {
    const Choice& choice = consumer.choices[i];
    ASSIGN_OR_RETURN(ContainerRequest asked,
                     ContainerRequestOf(*consumer.container, choice, consumer.shapes[i], pool));
    if (std::ranges::count(consumer.asked, DeviceOf(asked), DeviceOf) > 0)
      return Refuse(Excerpt(choice.id), " is chosen twice");
    consumer.asked.push_back(std::move(asked));
  }
  return absl::OkStatus();
}

bool IsInit(const Consumer& consumer) { return consumer.container->kind == Container::Kind::kInit; }

// An ordinary init container for which nothing was chosen uses what an app container has.
absl::Status Borrow(const HamiPool& pool, size_t devices_asked, std::span<const Consumer> consumers,
                    Consumer& init) {
  if (!IsInit(init)) {
    return Refuse(
        "nothing was chosen for it: this scheduler skips sidecars, so make it an app container");
  }
  const Consumer* lender = nullptr;
  for (const Consumer& other : consumers) {
    if (other.choices.empty() || other.choices.size() < devices_asked) continue;
    if (lender == nullptr || other.choices.front().memory > lender->choices.front().memory)
      lender = &other;
  }
  if (lender == nullptr || Mebibytes(LimitOf(*init.container, pool.kind().memory_resource)) >
                               lender->choices.front().memory) {
    return Refuse(
        "nothing was chosen for it: this scheduler skips init containers, so let an app "
        "container ask for at least as much");
  }
  init.asked = lender->asked;
  init.asked.resize(devices_asked);
  return absl::OkStatus();
}

// The scheduler lets an ordinary init container overlap with what runs after it on one device.
void ShareWithLater(std::span<const Consumer> later, ContainerRequest& asked) {
  const ContainerRequest* lender = nullptr;
  for (const Consumer& consumer : later) {
    if (consumer.container->kind == Container::Kind::kSidecar) continue;
    const auto other = std::ranges::find(consumer.asked, DeviceOf(asked), DeviceOf);
    if (other == consumer.asked.end()) continue;
    if (!other->whole.empty()) {
      asked = {.resource = asked.resource, .whole = other->whole};
      return;
    }
    if (lender == nullptr || other->request.memory > lender->request.memory) lender = &*other;
  }
  if (lender != nullptr) asked.slice = lender->slice;
}

void ShareAndNumber(std::span<Consumer> consumers, size_t next_slice) {
  for (auto consumer = consumers.rbegin(); consumer != consumers.rend(); ++consumer) {
    for (ContainerRequest& asked : consumer->asked) {
      if (IsInit(*consumer) && asked.device)
        ShareWithLater({consumer.base(), consumers.end()}, asked);
      if (asked.device && !asked.slice) asked.slice = next_slice++;
    }
  }
}

// The ledger lets one pod name a whole device twice, which is right only for init containers. It
// never gives a pod a device both whole and sliced, so such a pod would wait for good.
absl::Status CheckWholeDevices(std::span<const Consumer> consumers) {
  std::set<DeviceId> running;
  for (const Consumer& consumer : consumers) {
    for (const ContainerRequest& asked : consumer.asked) {
      if (asked.whole.empty()) continue;
      const DeviceId& id = asked.whole.front();
      if (running.contains(id))
        return Refuse(id.str(), " is chosen whole for two containers that run together");
      const auto slices_it = [&](const Consumer& other) {
        return std::ranges::count(other.asked, std::optional(id), &ContainerRequest::device) > 0;
      };
      if (std::ranges::any_of(consumers, slices_it)) {
        return Refuse(id.str(), " is chosen whole for container ", consumer.container->name,
                      " and sliced for another; ask for slices in both, or for whole devices");
      }
      if (!IsInit(consumer)) running.insert(id);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Consumer>> ReadConsumers(const PodObject& pod, const HamiPool& pool,
                                                    std::span<const Assignment> assignments) {
  const std::string& resource = pool.kind().count_resource;
  std::vector<Consumer> consumers;
  for (const Container& container : pod.containers) {
    if (LimitOf(container, resource) > 0) consumers.push_back({&container});
  }
  RETURN_IF_ERROR(ReadChoices(pod, pool.kind(), consumers));
  // Backwards, so that app containers are resolved before an init container borrows from them.
  for (auto consumer = consumers.rbegin(); consumer != consumers.rend(); ++consumer) {
    const std::string& name = consumer->container->name;
    const auto assignment = std::ranges::find(assignments, name, &Assignment::container);
    if (assignment == assignments.end()) {
      return absl::UnavailableError("the kubelet's checkpoint lacks container " + name);
    }
    const size_t count = assignment->ids.size();
    RETURN_IF_ERROR(Annotate(consumer->choices.empty() ? Borrow(pool, count, consumers, *consumer)
                                                       : Resolve(pool, count, *consumer),
                             "container " + name));
    consumer->assignment = &*assignment;
  }
  return consumers;
}

// One request for the container's whole devices, and one for each slice. They share a spec, and the
// first has the kubelet's ids.
void AddRequests(const Consumer& consumer, std::vector<ContainerRequest>& requests) {
  std::vector<ContainerRequest> own;
  for (const ContainerRequest& asked : consumer.asked) {
    const auto whole = std::ranges::find_if(own, [](const auto& each) { return !each.slice; });
    if (asked.slice || whole == own.end()) {
      own.push_back(asked);
    } else {
      whole->whole.push_back(asked.whole.front());
    }
  }
  const Assignment& assignment = *consumer.assignment;
  for (ContainerRequest& request : own) {
    request.name = assignment.container;
    if (&request == own.data()) request.ids = {{assignment.resource, assignment.ids}};
    if (assignment.has_cdi_name) request.cdi_names = {assignment.allocation_id};
    requests.push_back(request);
  }
}

}  // namespace

absl::Status AddChosen(const PodObject& pod, const HamiPool& pool,
                       std::span<const Assignment> assignments, AllocationRequest& request) {
  const std::string context = "annotation " + pool.kind().allocated_key;
  if (const auto node = pod.annotations.find(kChosenNodeKey);
      node != pod.annotations.end() && node->second != pod.node) {
    return Refuse(context, ": its devices were chosen on node ", Excerpt(node->second),
                  ", and this is ", pod.node);
  }
  ASSIGN_OR_RETURN(std::vector<Consumer> consumers, Annotate(ReadConsumers(pod, pool, assignments),
                                                             "node " + pod.node + ": " + context));

  size_t slices = 0;
  for (const ContainerRequest& asked : request.containers)
    slices = std::max(slices, asked.slice ? *asked.slice + 1 : 0);
  ShareAndNumber(consumers, slices);
  RETURN_IF_ERROR(Annotate(CheckWholeDevices(consumers), context));
  for (const Consumer& consumer : consumers) AddRequests(consumer, request.containers);
  return absl::OkStatus();
}

}  // namespace accelslice
