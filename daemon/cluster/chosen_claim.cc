#include "daemon/cluster/chosen_claim.h"

#include <algorithm>
#include <set>

#include "daemon/cluster/chosen_holder.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;

// A container that asks for the book's devices, and what was chosen for it.
struct Asker {
  const Container* container;
  std::vector<Choice> choices;
  std::string shape;
  Holder holder;
};

// The k-th container with a choice is the k-th that asks. HAMi counts init containers and sidecars;
// Volcano, and HAMi before v2.9, only app containers.
absl::Status ReadChoices(const PodObject& pod, const Booking::Kind& kind,
                         std::vector<Asker>& askers) {
  const auto text = pod.annotations.find(kind.allocated_key);
  if (text == pod.annotations.end()) {
    return Refuse(
        "the pod has none, so no device was chosen for it; set its schedulerName to "
        "Volcano's or HAMi's, and leave out nodeName");
  }
  ASSIGN_OR_RETURN(const auto choices, ParseChoices(text->second));
  const auto apps = std::ranges::count_if(
      askers, [](const Asker& asker) { return asker.container->kind == Container::Kind::kApp; });
  if (choices.size() != askers.size() && std::ssize(choices) != apps) {
    return Refuse("it has devices for ", choices.size(), " containers, but ", askers.size(),
                  " ask for ", kind.count_resource);
  }
  std::vector<ChosenShape> shapes;
  if (const auto json = pod.annotations.find(kind.shapes_key); json != pod.annotations.end()) {
    ASSIGN_OR_RETURN(shapes, Annotate(ParseShapes(json->second), kind.shapes_key));
  }
  auto asker = askers.end() - std::ssize(choices);
  size_t position = 0;
  for (const std::vector<Choice>& chosen : choices) {
    asker->choices = chosen;
    if (position < shapes.size()) {
      if (shapes[position].id != chosen.front().id)
        return Refuse(kind.shapes_key, " names other devices");
      asker->shape = shapes[position].name;
    }
    position += chosen.size();
    ++asker;
  }
  return absl::OkStatus();
}

absl::Status Resolve(const Book& book, size_t devices_asked, Asker& asker) {
  if (asker.choices.size() != devices_asked) {
    return Refuse(asker.choices.size(), " devices were chosen, but its limit is ", devices_asked,
                  " ", book.kind().count_resource);
  }
  ASSIGN_OR_RETURN(asker.holder, HolderOf(*asker.container, asker.choices, asker.shape, book));
  return absl::OkStatus();
}

bool IsInit(const Asker& asker) { return asker.container->kind == Container::Kind::kInit; }

// An ordinary init container for which nothing was chosen uses what an app container has.
absl::Status Borrow(const Book& book, size_t devices_asked, std::span<const Asker> askers,
                    Asker& init) {
  if (!IsInit(init)) {
    return Refuse(
        "nothing was chosen for it: this scheduler books no sidecars, so make it an app container");
  }
  const Asker* lender = nullptr;
  for (const Asker& other : askers) {
    if (other.choices.empty() || other.choices.size() < devices_asked) continue;
    if (lender == nullptr || other.choices.front().memory > lender->choices.front().memory)
      lender = &other;
  }
  if (lender == nullptr || Mebibytes(LimitOf(*init.container, book.kind().memory_resource)) >
                               lender->choices.front().memory) {
    return Refuse(
        "nothing was chosen for it: this scheduler books no init containers, so let an app "
        "container ask for at least as much");
  }
  init.holder = lender->holder;
  if (!init.holder.whole.empty()) init.holder.whole.resize(devices_asked);
  return absl::OkStatus();
}

// The scheduler lets an ordinary init container overlap with what runs after it on one device.
void ShareAndNumber(std::span<Asker> askers, size_t next_slice) {
  for (auto asker = askers.rbegin(); asker != askers.rend(); ++asker) {
    Holder& holder = asker->holder;
    const Holder* lender = nullptr;
    for (const Asker& later : std::span(asker.base(), askers.end())) {
      if (!IsInit(*asker) || !holder.device || later.container->kind == Container::Kind::kSidecar)
        continue;
      if (std::ranges::count(later.holder.whole, *holder.device) > 0) {
        holder.whole = {*std::exchange(holder.device, std::nullopt)};
        holder.request = {};
      } else if (later.holder.device == holder.device &&
                 (lender == nullptr || later.holder.request.memory > lender->request.memory)) {
        lender = &later.holder;
      }
    }
    if (holder.device) holder.slice = lender != nullptr ? lender->slice : next_slice++;
  }
}

// The ledger lets one pod name a whole device twice, which is right only for init containers. It
// never gives a pod a device both whole and sliced, so such a pod would wait for good.
absl::Status CheckWholeDevices(std::span<const Asker> askers) {
  std::set<DeviceId> running;
  for (const Asker& asker : askers) {
    for (const DeviceId& id : asker.holder.whole) {
      if (running.contains(id))
        return Refuse(id.str(), " is chosen whole for two containers that run together");
      const auto slices_it = [&](const Asker& other) { return other.holder.device == id; };
      if (std::ranges::any_of(askers, slices_it)) {
        return Refuse(id.str(), " is chosen whole for container ", asker.container->name,
                      " and sliced for another; ask for slices in both, or for whole devices");
      }
      if (!IsInit(asker)) running.insert(id);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Asker>> ReadAskers(const PodObject& pod, const Book& book,
                                              std::span<const Assignment> assignments) {
  const std::string& resource = book.kind().count_resource;
  std::vector<Asker> askers;
  for (const Container& container : pod.containers) {
    if (LimitOf(container, resource) > 0) askers.push_back({&container});
  }
  RETURN_IF_ERROR(ReadChoices(pod, book.kind(), askers));
  // Backwards, so that app containers are resolved before an init container borrows from them.
  for (auto asker = askers.rbegin(); asker != askers.rend(); ++asker) {
    const std::string& name = asker->container->name;
    const auto assignment = std::ranges::find(assignments, name, &Assignment::container);
    if (assignment == assignments.end()) {
      return absl::UnavailableError("the kubelet's checkpoint lacks container " + name);
    }
    const size_t count = assignment->ids.size();
    RETURN_IF_ERROR(Annotate(
        asker->choices.empty() ? Borrow(book, count, askers, *asker) : Resolve(book, count, *asker),
        "container " + name));
    asker->holder.container = name;
    asker->holder.ids = {{resource, assignment->ids}};
    asker->holder.cdi_names.assign(assignment->receipt_is_cdi_name ? 1 : 0, assignment->receipt);
  }
  return askers;
}

}  // namespace

absl::Status AddChosen(const PodObject& pod, const Book& book,
                       std::span<const Assignment> assignments, Claim& claim) {
  const std::string context = "annotation " + book.kind().allocated_key;
  if (const auto node = pod.annotations.find(kChosenNodeKey);
      node != pod.annotations.end() && node->second != pod.node) {
    return Refuse(context, ": its devices were chosen on node ", Excerpt(node->second),
                  ", and this is ", pod.node);
  }
  ASSIGN_OR_RETURN(std::vector<Asker> askers, Annotate(ReadAskers(pod, book, assignments),
                                                       "node " + pod.node + ": " + context));

  size_t slices = 0;
  for (const Holder& holder : claim.holders)
    slices = std::max(slices, holder.slice ? *holder.slice + 1 : 0);
  ShareAndNumber(askers, slices);
  RETURN_IF_ERROR(Annotate(CheckWholeDevices(askers), context));
  for (Asker& asker : askers) claim.holders.push_back(std::move(asker.holder));
  return absl::OkStatus();
}

}  // namespace accelslice
