// The makers whose cards appear in the KFD topology, and what sets them apart.
#pragma once

#include <cstdint>
#include <span>

namespace accelslice::hip {

struct Product {
  uint64_t device_id;
  const char* name;
  bool counts_errors = false;  // Its driver always makes RAS counters, unless told not to.
};

struct Maker {
  int vendor_id;
  const char* noun;  // What messages call one of its cards.
  const char* resource;
  std::span<const char* const> modules;         // Its kernel driver's names.
  std::span<const char* const> optional_nodes;  // What every container gets, if the host has it.
  std::span<const Product> products;
};

std::span<const Maker> Makers();
// Null for another vendor.
const Maker* FindMaker(uint64_t vendor_id);
// Null for a product that is not known by name.
const Product* FindProduct(const Maker& maker, uint64_t device_id);

}  // namespace accelslice::hip
