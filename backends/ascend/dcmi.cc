#include "backends/ascend/dcmi.h"

#include <algorithm>
#include <array>

#include "hal/status.h"

namespace accelslice::ascend {
namespace {

using enum absl::StatusCode;

constexpr ReturnCode kReturnCodes[] = {
    {-8001, kInvalidArgument, "bad argument or template, no room, or a vNPU in use"},
    {-8002, kPermissionDenied, "not permitted"},
    {-8005, kInternal, "internal error"},
    {-8006, kDeadlineExceeded, "timed out"},
    {-8007, kUnavailable, "bad device id"},
    {-8008, kUnavailable, "no such device"},
    {-8009, kInternal, "ioctl failed"},
    {-8012, kUnavailable, "not ready"},
    // The kernel's EBUSY arrives as this. Its other meaning is for unprivileged containers only.
    {-8013, kAborted, "busy, or not supported in a container"},
    {-8014, kInternal, "cannot use a file, such as /etc/vnpu.cfg"},
    {-8017, kUnavailable, "an upgrade is running"},
    {-8020, kFailedPrecondition, "in use"},
    {-8255, kUnimplemented, "not supported"},
};

constexpr int kVnpuQueries = 52;
constexpr uint32_t kOneVnpu = 0;
constexpr uint32_t kWholeChip = 1;

template <typename Answer>
absl::StatusOr<Answer> Ask(const Dcmi& dcmi, ChipAddress at, uint32_t question, Answer answer) {
  uint32_t size = sizeof answer;
  RETURN_IF_ERROR(dcmi.query(at, kVnpuQueries, question, &answer, &size));
  return answer;
}

}  // namespace

absl::Status DcmiStatus(const char* function, int code) {
  return StatusOf(function, code, kReturnCodes);
}

bool Refused(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsPermissionDenied(status);
}

absl::StatusOr<std::unique_ptr<Dcmi>> Dcmi::Open(const HostRoot& root) {
  const std::array<std::string, 2> paths = {"/usr/local/Ascend/driver/lib64/driver/libdcmi.so",
                                            "/usr/local/dcmi/libdcmi.so"};
  ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(root, paths));
  auto dcmi = std::make_unique<Dcmi>(std::move(library));
  RETURN_IF_ERROR(dcmi->init());
  return dcmi;
}

absl::StatusOr<ChipResources> Dcmi::Resources(ChipAddress at) const {
  return Ask(*this, at, kWholeChip, ChipResources{});
}

absl::StatusOr<VnpuInfo> Dcmi::Vnpu(ChipAddress at, uint32_t id) const {
  return Ask(*this, at, kOneVnpu, VnpuInfo{.id = id});
}

absl::StatusOr<std::pair<uint64_t, uint64_t>> Dcmi::MemoryMib(ChipAddress at) const {
  if (HbmInfo hbm = {}; hbm_info(at, &hbm).ok() && hbm.size_mib > 0) {
    return std::pair(hbm.size_mib, hbm.used_mib);
  }
  DdrInfo ddr = {};
  RETURN_IF_ERROR(ddr_info(at, &ddr));
  return std::pair(ddr.size_mib, ddr.size_mib - std::min(ddr.size_mib, ddr.available_mib));
}

}  // namespace accelslice::ascend
