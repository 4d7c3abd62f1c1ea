#include "backends/intel/drm_query.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

#include "hal/files.h"
#include "hal/status.h"

namespace accelslice::intel {
namespace {

struct I915Context {
  uint32_t id, padding;
};
struct I915Item {
  uint64_t id;
  int32_t length;  // Comes back as a negated errno if the item fails.
  uint32_t flags;
  void* reply;
};
struct I915Query {
  uint32_t count, flags;
  I915Item* items;
};
struct XeQuery {
  uint64_t extensions;
  uint32_t id, length;
  void* reply;
  uint64_t reserved[2];
};
// Both drivers lay a region out alike.
struct Region {
  uint16_t memory_class, instance;
  uint32_t page_size;
  uint64_t total;
  uint64_t usage;  // Free bytes on i915, used bytes on xe.
  uint64_t reserved[8];
};
static_assert(sizeof(I915Item) == 24 && offsetof(I915Item, reply) == 16);
static_assert(sizeof(I915Query) == 16 && offsetof(I915Query, items) == 8);
static_assert(sizeof(XeQuery) == 40 && offsetof(XeQuery, reply) == 16);
static_assert(sizeof(Region) == 88 && offsetof(Region, total) == 8 &&
              offsetof(Region, usage) == 16);

constexpr uint32_t kI915CreateContext = _IOWR('d', 0x6d, I915Context);
constexpr uint32_t kI915Query = _IOWR('d', 0x79, I915Query);
constexpr uint32_t kXeQuery = _IOWR('d', 0x40, XeQuery);
static_assert(kI915CreateContext == 0xc008646d && kI915Query == 0xc0106479 &&
              kXeQuery == 0xc0286440);

constexpr uint64_t kI915Regions = 4;
constexpr uint32_t kXeRegions = 1;
constexpr size_t kI915HeaderBytes = 16;
constexpr size_t kXeHeaderBytes = 8;
constexpr uint16_t kDeviceMemory = 1;

absl::Status QueryError(int error) { return absl::ErrnoToStatus(error, "the memory query failed"); }

// Adds up the device's own regions in a reply, whose header starts with their count.
absl::StatusOr<Region> SumRegions(const std::vector<char>& reply, size_t header_bytes) {
  uint32_t count = 0;
  if (reply.size() >= header_bytes) std::memcpy(&count, reply.data(), sizeof(count));
  if (reply.size() < header_bytes + count * sizeof(Region)) {
    return absl::DataLossError("the reply to the memory query is cut short");
  }
  Region sum{};
  for (size_t i = 0; i < count; ++i) {
    Region region{};
    std::memcpy(&region, &reply[header_bytes + i * sizeof(Region)], sizeof(Region));
    if (region.memory_class != kDeviceMemory) continue;
    sum.total += region.total;
    sum.usage += region.usage;
  }
  return sum;
}

}  // namespace

absl::StatusOr<Ioctl> OpenDrmNode(const std::string& path) {
  ASSIGN_OR_RETURN(FileDescriptor opened, FileDescriptor::Open(path, O_RDWR));
  return [node = std::make_shared<FileDescriptor>(std::move(opened))](uint32_t request,
                                                                      void* argument) {
    return TEMP_FAILURE_RETRY(ioctl(node->get(), request, argument)) == 0 ? 0 : errno;
  };
}

absl::StatusOr<DrmAnswer> QueryI915(const Ioctl& call) {
  // The context ends when the node is closed.
  I915Context context{};
  if (call(kI915CreateContext, &context) == EIO) return DrmAnswer{.wedged = true};

  I915Item item{.id = kI915Regions};
  I915Query query{.count = 1, .items = &item};
  std::vector<char> reply;
  // The first call gives the length, and the second fills the reply.
  for (int pass = 0; pass < 2; ++pass) {
    reply.resize(item.length);
    item.reply = reply.data();
    if (const int error = call(kI915Query, &query)) return QueryError(error);
    if (item.length < 0) return QueryError(-item.length);
  }
  ASSIGN_OR_RETURN(const Region sum, SumRegions(reply, kI915HeaderBytes));
  return DrmAnswer{.total_bytes = sum.total,
                   .used_bytes = sum.usage < sum.total ? sum.total - sum.usage : 0};
}

absl::StatusOr<DrmAnswer> QueryXe(const Ioctl& call) {
  XeQuery query{.id = kXeRegions};
  std::vector<char> reply;
  for (int pass = 0; pass < 2; ++pass) {
    reply.resize(query.length);
    query.reply = reply.data();
    const int error = call(kXeQuery, &query);
    if (error == ECANCELED) return DrmAnswer{.wedged = true};
    if (error != 0) return QueryError(error);
  }
  ASSIGN_OR_RETURN(const Region sum, SumRegions(reply, kXeHeaderBytes));
  return DrmAnswer{.total_bytes = sum.total, .used_bytes = sum.usage};
}

}  // namespace accelslice::intel
