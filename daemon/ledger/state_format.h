// The stored form of the ledger's records: versioned JSON, as proto/state.proto describes it. Pure.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

inline constexpr int kStateVersion = 1;

// One line of JSON.
std::string EncodeGrant(const Grant& grant);
// A whole state: `records`, whose grants EncodeGrant has encoded as `grants`.
std::string EncodeState(std::span<const absl::string_view> grants, const Records& records);

// kDataLoss for damage, and kUnimplemented for a version that a later release wrote.
absl::StatusOr<Records> DecodeState(const std::string& json);

}  // namespace accelslice
