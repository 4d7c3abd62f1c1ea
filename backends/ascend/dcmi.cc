#include "backends/ascend/dcmi.h"

#include <algorithm>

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

constexpr uint32_t kOneVnpu = 0;
constexpr uint32_t kWholeChip = 1;
constexpr uint32_t kVnpuActivity = 5;

absl::Status Initialise(const SharedLibrary& library, const char* function) {
  ASSIGN_OR_RETURN(const auto initialise, library.Function<int()>(function));
  return DcmiStatus(function, initialise());
}

}  // namespace

absl::Status DcmiStatus(const char* function, int code) {
  return StatusOf(function, code, kReturnCodes);
}

bool Refused(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsPermissionDenied(status);
}

Dcmi::Symbol::Symbol(Dcmi* dcmi, const Names& names)
    : second_interface_(dcmi->second_interface_),
      name_(second_interface_ ? names.second : names.first),
      address_(absl::UnimplementedError("libdcmi.so has no such call for this chip")) {
  if (name_ == nullptr) return;
  address_ = dcmi->library_.Function<void()>(name_);
  if (!address_.ok() && !names.optional) dcmi->missing_.emplace_back(address_.status().message());
}

absl::StatusOr<std::unique_ptr<Dcmi>> Dcmi::Open(const HostRoot& root,
                                                 std::span<const std::string> paths) {
  ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(root, paths));
  const absl::Status first = Initialise(library, "dcmi_init");
  const bool second_interface = absl::IsUnimplemented(first);
  RETURN_IF_ERROR(second_interface ? Annotate(Initialise(library, "dcmiv2_init"), first.message())
                                   : first);
  return std::make_unique<Dcmi>(std::move(library), second_interface);
}

absl::StatusOr<std::vector<int>> Dcmi::Cards() const {
  constexpr int kMostCards = 64;
  std::vector<int> cards(kMostCards);
  int count = 0;
  RETURN_IF_ERROR(second_interface_ ? list_(cards.data(), &count, kMostCards)
                                    : list_(&count, cards.data(), kMostCards));
  cards.resize(std::clamp(count, 0, kMostCards));
  return cards;
}

absl::StatusOr<int> Dcmi::CountChips(int card) const {
  constexpr int kMostChipsInCard = 4;
  int count = 1;
  int mcu = 0;
  int cpu = 0;
  if (!second_interface_) RETURN_IF_ERROR(chips_in_card_(card, &count, &mcu, &cpu));
  return std::min(count, kMostChipsInCard);
}

absl::StatusOr<int> Dcmi::LogicId(ChipAddress at) const {
  int id = at.card;
  if (!second_interface_) RETURN_IF_ERROR(logic_id_(&id, at.card, at.chip));
  return id;
}

absl::StatusOr<DieId> Dcmi::Serial(ChipAddress at) const {
  constexpr int kVdie = 1;
  constexpr int kDdie = 2;
  DieId die = {};
  RETURN_IF_ERROR(die_id_(at, second_interface_ ? kDdie : kVdie, &die));
  return die;
}

absl::StatusOr<int> Dcmi::LinkType(ChipAddress from, ChipAddress to) const {
  int type = 0;
  RETURN_IF_ERROR(second_interface_ ? link_to_logic_id_(from, to.card, &type)
                                    : link_to_chip_(from, to.card, to.chip, &type));
  return type;
}

template <typename Answer>
absl::StatusOr<Answer> Dcmi::AskOfVnpus(ChipAddress at, uint32_t question, Answer answer) const {
  constexpr int kVnpuQueries = 52;
  uint32_t size = sizeof answer;
  RETURN_IF_ERROR(query_(at, kVnpuQueries, question, &answer, &size));
  return answer;
}

absl::StatusOr<ChipResources> Dcmi::Resources(ChipAddress at) const {
  return AskOfVnpus(at, kWholeChip, ChipResources{});
}

absl::StatusOr<VnpuInfo> Dcmi::Vnpu(ChipAddress at, uint32_t id) const {
  return AskOfVnpus(at, kOneVnpu, VnpuInfo{.id = id});
}

absl::StatusOr<VnpuInfo> Dcmi::VnpuActivity(ChipAddress at, uint32_t id) const {
  return AskOfVnpus(at, kVnpuActivity, VnpuInfo{.id = id});
}

absl::StatusOr<std::pair<uint64_t, uint64_t>> Dcmi::MemoryMib(ChipAddress at) const {
  if (HbmInfo hbm = {}; hbm_info_(at, &hbm).ok() && hbm.size_mib > 0) {
    return std::pair(hbm.size_mib, hbm.used_mib);
  }
  DdrInfo ddr = {};
  RETURN_IF_ERROR(ddr_info_(at, &ddr));
  return std::pair(ddr.size_mib, ddr.size_mib - std::min(ddr.size_mib, ddr.available_mib));
}

absl::StatusOr<std::vector<ProcessMemory>> Dcmi::Processes(ChipAddress at) const {
  // The call is not told the size. The manual promises at most 32 entries, and the code writes 64.
  constexpr int kRoom = 1024;
  std::vector<ProcessMemory> processes(kRoom);
  int count = 0;
  RETURN_IF_ERROR(processes_(at, processes.data(), &count));
  processes.resize(std::clamp(count, 0, kRoom));
  return processes;
}

}  // namespace accelslice::ascend
