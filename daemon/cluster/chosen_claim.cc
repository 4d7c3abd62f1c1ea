#include "daemon/cluster/chosen_claim.h"

#include <algorithm>
#include <set>

#include "daemon/cluster/annotations.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;
using CoreUnit = Booking::Kind::CoreUnit;

template <typename... Pieces>
absl::Status Refuse(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// A container that asks for the book's devices, and what was chosen for it.
struct Asker {
  // Zero where it states none, which both schedulers take as all.
  int64_t Limit(const std::string& resource) const {
    const auto limit = container->limits.find(resource);
    return limit == container->limits.end() ? 0 : limit->second;
  }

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

// Null if only the whole device holds that much.
const Booking::Shape* ShapeFor(Mebibytes memory, const Booking& booking) {
  const auto shape = std::ranges::lower_bound(booking.shapes, memory, {}, &Booking::Shape::booked);
  return shape == booking.shapes.end() ? nullptr : &*shape;
}

// Empty where cores are not booked by themselves.
std::optional<int> CorePercent(const Choice& choice, const Booking& booking) {
  if (booking.kind.core_unit == CoreUnit::kNone || choice.cores == 0) return std::nullopt;
  if (booking.kind.core_unit == CoreUnit::kPercent) return choice.cores;
  // The scheduler rounded a percentage down to a count. Take the least that gives this count.
  const int64_t percent =
      (int64_t{choice.cores} * 100 + booking.cores - 1) / std::max(1, booking.cores);
  return static_cast<int>(std::min<int64_t>(choice.cores == 1 ? 1 : percent, 101));
}

absl::Status CheckLimits(const Asker& asker, const Choice& choice, const Booking& booking) {
  Mebibytes allowed(asker.Limit(booking.kind.memory_resource));
  if (allowed > Mebibytes() && !booking.shapes.empty()) {
    const Booking::Shape* shape = ShapeFor(allowed, booking);
    allowed = shape != nullptr ? shape->booked : Mebibytes();
  }
  if (allowed > Mebibytes() && choice.memory > allowed) {
    return Refuse(choice.memory.count(), " MiB exceeds its limit of ",
                  asker.Limit(booking.kind.memory_resource), " ", booking.kind.memory_resource);
  }
  if (choice.memory == Mebibytes() || choice.memory > booking.memory) {
    return Refuse(choice.memory.count(), " MiB does not fit a device of ", booking.memory.count(),
                  " MiB");
  }
  const int64_t limit = asker.Limit(booking.kind.core_resource);
  const int64_t most = limit > 0 ? std::min<int64_t>(limit, 100) : 100;
  if (const std::optional<int> percent = CorePercent(choice, booking); percent > most) {
    return Refuse(*percent, "% of the cores exceeds its limit of ", most, " ",
                  booking.kind.core_resource);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> RequestFor(const Asker& asker, const Choice& choice,
                                   const Book::Entry& entry) {
  const auto& [device, booking] = entry;
  if (const Booking::Shape* shape = ShapeFor(choice.memory, booking)) {
    if (!asker.shape.empty() && asker.shape != shape->name) {
      // Several shapes can have one size.
      const auto named = std::ranges::find(booking.shapes, asker.shape, &Booking::Shape::name);
      if (named == booking.shapes.end() || named->booked > shape->booked) {
        return Refuse("template ", Excerpt(asker.shape), " is not one of at most ",
                      choice.memory.count(),
                      " MiB on this device; `accelslice scheduler-config` prints those");
      }
      shape = &*named;
    }
    return Request{shape->nominal, std::nullopt, shape->name};
  }
  // The scheduler books real memory, and a request is nominal.
  const int64_t nominal = Mebibytes::FromGib(device->nominal_gib).count();
  const int64_t real = booking.memory.count();
  Request request = {Mebibytes((choice.memory.count() * nominal + real - 1) / real),
                     CorePercent(choice, booking)};
  // Left to follow the memory, the cores could exceed the container's limit.
  if (const int64_t limit = asker.Limit(booking.kind.core_resource);
      !request.core_percent && limit > 0) {
    request.core_percent = static_cast<int>(std::min<int64_t>(limit, 100));
  }
  return request;
}

absl::Status Resolve(const Book& book, size_t devices_asked, Asker& asker) {
  if (asker.choices.size() != devices_asked) {
    return Refuse(asker.choices.size(), " devices were chosen, but its limit is ", devices_asked,
                  " ", book.kind().count_resource);
  }
  Holder& holder = asker.holder;
  for (const Choice& choice : asker.choices) {
    const Book::Entry* entry = book.Find(choice.id);
    if (entry == nullptr) return Refuse("device ", Excerpt(choice.id), " is not on this node");
    RETURN_IF_ERROR(CheckLimits(asker, choice, entry->booking));
    ASSIGN_OR_RETURN(const Request request, RequestFor(asker, choice, *entry));
    const Device& device = *entry->device;
    holder.resource = device.resource;

    const bool all_memory = entry->booking.shapes.empty()
                                ? choice.memory == entry->booking.memory
                                : !ShapeFor(choice.memory, entry->booking);
    if ((all_memory && request.core_percent.value_or(100) == 100 && device.form != Form::kSliced) ||
        entry->booking.max_containers == 1) {
      if (std::ranges::count(holder.whole, device.id) > 0)
        return Refuse(Excerpt(choice.id), " is chosen twice");
      holder.whole.push_back(device.id);
    } else if (devices_asked > 1) {
      return Refuse("a slice lies on one device; ask for one device, or for whole ones");
    } else {
      holder.request = request;
      holder.device = device.id;
    }
  }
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
    if (other.choices.size() < devices_asked) continue;
    if (lender == nullptr || other.choices.front().memory > lender->choices.front().memory)
      lender = &other;
  }
  if (lender == nullptr ||
      Mebibytes(init.Limit(book.kind().memory_resource)) > lender->choices.front().memory) {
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

// The ledger lets one pod name a whole device twice, which is right only for init containers.
absl::Status CheckWholeOnce(std::span<const Asker> askers) {
  std::set<DeviceId> running;
  for (const Asker& asker : askers) {
    for (const DeviceId& id : asker.holder.whole) {
      if (running.contains(id))
        return Refuse(id.str(), " is chosen whole for two containers that run together");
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
    if (const Asker asker = {&container}; asker.Limit(resource) > 0) askers.push_back(asker);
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
  ASSIGN_OR_RETURN(std::vector<Asker> askers,
                   Annotate(ReadAskers(pod, book, assignments), context));

  size_t slices = 0;
  for (const Holder& holder : claim.holders)
    slices = std::max(slices, holder.slice ? *holder.slice + 1 : 0);
  ShareAndNumber(askers, slices);
  RETURN_IF_ERROR(Annotate(CheckWholeOnce(askers), context));
  for (Asker& asker : askers) claim.holders.push_back(std::move(asker.holder));
  return absl::OkStatus();
}

}  // namespace accelslice
