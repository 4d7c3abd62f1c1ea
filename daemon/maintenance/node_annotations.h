// The annotations by which an operator tells a node's daemon what to do with a device. Pure.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"
#include "proto/status.pb.h"

namespace accelslice {

// Ids or PCI addresses, separated by commas.
inline constexpr char kCordonAnnotation[] = "accelslice.io/cordon";
inline constexpr char kDismissAnnotation[] = "accelslice.io/dismiss";
// A JSON object, with a reason for some of the names in kCordonAnnotation.
inline constexpr char kCordonReasonsAnnotation[] = "accelslice.io/cordon-reasons";

// An id as it is, and a PCI address in its usual spelling.
std::string CanonicalName(absl::string_view name);
// Whether a canonical name is the device's id or its address.
bool Names(const std::string& name, const api::Device& device);

// The canonical names in one of the two lists. Refuses a list of over 16 KiB.
absl::StatusOr<std::set<std::string>> ReadNames(const Annotations& annotations, const char* key);
AnnotationPatch WriteNames(const char* key, const std::set<std::string>& names);

// A reason that is missing or cannot be read is empty, so that its cordon holds all the same.
absl::StatusOr<NamedCordons> ReadCordons(const Annotations& annotations);
AnnotationPatch WriteCordons(const NamedCordons& cordons);

}  // namespace accelslice
