#include "daemon/deviceplugin/hami/container_choice.h"

#include <algorithm>

#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;
using CoreUnit = HamiDevice::Kind::CoreUnit;

// Null if only the whole device holds that much.
const HamiDevice::Shape* ShapeFor(Mebibytes memory, const HamiDevice& booking) {
  const auto shape =
      std::ranges::lower_bound(booking.shapes, memory, {}, &HamiDevice::Shape::booked);
  return shape == booking.shapes.end() ? nullptr : &*shape;
}

// Empty where cores are not booked by themselves.
std::optional<int> CorePercent(const Choice& choice, const HamiDevice& booking) {
  if (booking.kind.core_unit == CoreUnit::kNone || choice.cores == 0) return std::nullopt;
  if (booking.kind.core_unit == CoreUnit::kPercent) return choice.cores;
  // The scheduler rounded a percentage down to a count. Take the least that gives this count.
  const int64_t percent =
      (int64_t{choice.cores} * 100 + booking.cores - 1) / std::max(1, booking.cores);
  return static_cast<int>(std::min<int64_t>(choice.cores == 1 ? 1 : percent, 101));
}

absl::Status CheckLimits(const Container& container, const Choice& choice,
                         const HamiDevice& booking) {
  Mebibytes allowed(LimitOf(container, booking.kind.memory_resource));
  if (allowed > Mebibytes() && !booking.shapes.empty()) {
    const HamiDevice::Shape* shape = ShapeFor(allowed, booking);
    allowed = shape != nullptr ? shape->booked : Mebibytes();
  }
  if (allowed > Mebibytes() && choice.memory > allowed) {
    return Refuse(choice.memory.count(), " MiB exceeds its limit of ",
                  LimitOf(container, booking.kind.memory_resource), " ",
                  booking.kind.memory_resource);
  }
  if (choice.memory == Mebibytes() || choice.memory > booking.memory) {
    return Refuse(choice.memory.count(), " MiB does not fit a device of ", booking.memory.count(),
                  " MiB");
  }
  const int64_t limit = LimitOf(container, booking.kind.core_resource);
  const int64_t most = limit > 0 ? std::min<int64_t>(limit, 100) : 100;
  if (const std::optional<int> percent = CorePercent(choice, booking); percent > most) {
    return Refuse(*percent, "% of the cores exceeds its limit of ", most, " ",
                  booking.kind.core_resource);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> RequestFor(const Container& container, const Choice& choice,
                                   const std::string& shape_name, const Book::Entry& entry) {
  const auto& [device, booking] = entry;
  if (const HamiDevice::Shape* shape = ShapeFor(choice.memory, booking)) {
    if (!shape_name.empty() && shape_name != shape->name) {
      // Several shapes can have one size.
      const auto named = std::ranges::find(booking.shapes, shape_name, &HamiDevice::Shape::name);
      if (named == booking.shapes.end() || named->booked > shape->booked) {
        return Refuse("template ", Excerpt(shape_name), " is not one of at most ",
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
  if (const int64_t limit = LimitOf(container, booking.kind.core_resource);
      !request.core_percent && limit > 0) {
    request.core_percent = static_cast<int>(std::min<int64_t>(limit, 100));
  }
  return request;
}

}  // namespace

int64_t LimitOf(const Container& container, const std::string& resource) {
  const auto limit = container.limits.find(resource);
  return limit == container.limits.end() ? 0 : limit->second;
}

absl::StatusOr<ContainerRequest> ContainerRequestOf(const Container& container,
                                                    std::span<const Choice> choices,
                                                    const std::string& shape_name,
                                                    const Book& book) {
  ContainerRequest container_request;
  for (const Choice& choice : choices) {
    const Book::Entry* entry = book.Find(choice.id);
    if (entry == nullptr) return Refuse("device ", Excerpt(choice.id), " is not on this node");
    RETURN_IF_ERROR(CheckLimits(container, choice, entry->booking));
    ASSIGN_OR_RETURN(const Request request, RequestFor(container, choice, shape_name, *entry));
    const Device& device = *entry->device;
    container_request.resource = device.resource;

    const bool all_memory = entry->booking.shapes.empty()
                                ? choice.memory == entry->booking.memory
                                : !ShapeFor(choice.memory, entry->booking);
    if ((all_memory && request.core_percent.value_or(100) == 100 && device.form != Form::kSliced) ||
        entry->booking.max_containers == 1) {
      if (std::ranges::count(container_request.whole, device.id) > 0)
        return Refuse(Excerpt(choice.id), " is chosen twice");
      container_request.whole.push_back(device.id);
    } else if (choices.size() > 1) {
      return Refuse("a slice lies on one device; ask for one device, or for whole ones");
    } else {
      container_request.request = request;
      container_request.device = device.id;
    }
  }
  return container_request;
}

}  // namespace accelslice
