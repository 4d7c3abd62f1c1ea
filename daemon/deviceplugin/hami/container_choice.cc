#include "daemon/deviceplugin/hami/container_choice.h"

#include <algorithm>

#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;
using CoreUnit = HamiDevice::Kind::CoreUnit;

// Null if only the whole device holds that much.
const HamiDevice::Shape* ShapeFor(Mebibytes memory, const HamiDevice& hami) {
  const auto shape =
      std::ranges::lower_bound(hami.shapes, memory, {}, &HamiDevice::Shape::reported);
  return shape == hami.shapes.end() ? nullptr : &*shape;
}

// Empty where cores are not scheduled by themselves.
std::optional<int> CorePercent(const Choice& choice, const HamiDevice& hami) {
  if (hami.kind.core_unit == CoreUnit::kNone || choice.cores == 0) return std::nullopt;
  if (hami.kind.core_unit == CoreUnit::kPercent) return choice.cores;
  // The scheduler rounded a percentage down to a count. Take the least that gives this count.
  const int64_t percent = (int64_t{choice.cores} * 100 + hami.cores - 1) / std::max(1, hami.cores);
  return static_cast<int>(std::min<int64_t>(choice.cores == 1 ? 1 : percent, 101));
}

absl::Status CheckLimits(const Container& container, const Choice& choice, const HamiDevice& hami) {
  Mebibytes allowed(LimitOf(container, hami.kind.memory_resource));
  // Volcano binds such a pod all the same, and books no memory for it.
  if (allowed > hami.memory && choice.memory == Mebibytes()) {
    return Refuse("its limit of ", allowed.count(), " ", hami.kind.memory_resource,
                  " is more than the ", hami.memory.count(),
                  " MiB of a device; ask for less, or for whole devices");
  }
  if (allowed > Mebibytes() && !hami.shapes.empty()) {
    const HamiDevice::Shape* shape = ShapeFor(allowed, hami);
    allowed = shape != nullptr ? shape->reported : Mebibytes();
  }
  if (allowed > Mebibytes() && choice.memory > allowed) {
    return Refuse(choice.memory.count(), " MiB exceeds its limit of ",
                  LimitOf(container, hami.kind.memory_resource), " ", hami.kind.memory_resource);
  }
  if (choice.memory == Mebibytes() || choice.memory > hami.memory) {
    return Refuse(choice.memory.count(), " MiB does not fit a device of ", hami.memory.count(),
                  " MiB");
  }
  const int64_t limit = LimitOf(container, hami.kind.core_resource);
  const int64_t most = limit > 0 ? std::min<int64_t>(limit, 100) : 100;
  if (const std::optional<int> percent = CorePercent(choice, hami); percent > most) {
    return Refuse(*percent, "% of the cores exceeds its limit of ", most, " ",
                  hami.kind.core_resource);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> RequestFor(const Container& container, const Choice& choice,
                                   const std::string& shape_name, const HamiDevice& hami) {
  if (const HamiDevice::Shape* shape = ShapeFor(choice.memory, hami)) {
    if (!shape_name.empty() && shape_name != shape->name) {
      // Several shapes can have one size.
      const auto named = std::ranges::find(hami.shapes, shape_name, &HamiDevice::Shape::name);
      if (named == hami.shapes.end() || named->reported > shape->reported) {
        return Refuse("template ", Excerpt(shape_name), " is not one of at most ",
                      choice.memory.count(),
                      " MiB on this device; `accelslice scheduler-config` prints those");
      }
      shape = &*named;
    }
    return Request{shape->nominal, std::nullopt, shape->name};
  }
  // The scheduler counts real memory, and a request is nominal.
  const int64_t nominal = Mebibytes::FromGib(hami.device->nominal_gib).count();
  const int64_t real = hami.memory.count();
  Request request = {Mebibytes((choice.memory.count() * nominal + real - 1) / real),
                     CorePercent(choice, hami)};
  // Left to follow the memory, the cores could exceed the container's limit.
  if (const int64_t limit = LimitOf(container, hami.kind.core_resource);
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
                                                    const Choice& choice,
                                                    const std::string& shape_name,
                                                    const HamiPool& pool) {
  const HamiDevice* entry = pool.Find(choice.id);
  if (entry == nullptr) return Refuse("device ", Excerpt(choice.id), " is not on this node");
  RETURN_IF_ERROR(CheckLimits(container, choice, *entry));
  ASSIGN_OR_RETURN(const Request request, RequestFor(container, choice, shape_name, *entry));
  const Device& device = *entry->device;

  const bool all_memory =
      entry->shapes.empty() ? choice.memory == entry->memory : !ShapeFor(choice.memory, *entry);
  if ((all_memory && request.core_percent.value_or(100) == 100 && device.form != Form::kSliced) ||
      entry->max_containers == 1) {
    return ContainerRequest{.resource = device.resource, .whole = {device.id}};
  }
  return ContainerRequest{.resource = device.resource, .request = request, .device = device.id};
}

}  // namespace accelslice
