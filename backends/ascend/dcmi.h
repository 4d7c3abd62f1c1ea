// libdcmi.so, with return codes as statuses. The library is not thread-safe. It has two interfaces:
// the 950 answers only the second, whose calls take a logic id, and other chips only the first.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/ascend/dcmi_structs.h"
#include "hal/shared_library.h"
#include "hal/vendor_call.h"

namespace accelslice::ascend {

// "Not supported" is kUnimplemented, and a chip that is gone or not ready is kUnavailable.
absl::Status DcmiStatus(const char* function, int code);
// Whether the driver will never answer this call here, as opposed to failing this once.
bool Refused(const absl::Status& status);

// Where the library finds a chip. In the second interface, each logic id stands for a card.
struct ChipAddress {
  int card = 0;
  int chip = 0;
};

class Dcmi {
  // Declared first, because the functions below are bound through them.
  SharedLibrary library_;
  bool second_interface_;
  std::vector<std::string> missing_;

  // A function's name in each interface that has it.
  struct Names {
    const char* first = nullptr;
    const char* second = nullptr;
    bool optional = false;  // Drivers that are still in use predate it.
  };

  // Symbols vary by driver release. Calling one that is missing gives kUnimplemented.
  class Symbol {
   public:
    Symbol(Dcmi* dcmi, const Names& names);

   protected:
    template <typename... Arguments>
    absl::Status Call(Arguments... arguments) const {
      if (!address_.ok()) return address_.status();
      return DcmiStatus(name_, reinterpret_cast<int (*)(Arguments...)>(*address_)(arguments...));
    }

    const bool second_interface_;

   private:
    const char* name_;
    absl::StatusOr<void (*)()> address_;
  };

  template <typename... Arguments>
  struct Function : Symbol {
    using Symbol::Symbol;
    absl::Status operator()(Arguments... arguments) const { return Call(arguments...); }
  };

  template <typename... Arguments>
  struct ChipFunction : Symbol {
    using Symbol::Symbol;
    absl::Status operator()(ChipAddress at, Arguments... arguments) const {
      return second_interface_ ? Call(at.card, arguments...) : Call(at.card, at.chip, arguments...);
    }
  };

 public:
  // Loads the first of the host's `paths` that it can, and initialises it.
  static absl::StatusOr<std::unique_ptr<Dcmi>> Open(const HostRoot& root,
                                                    std::span<const std::string> paths);
  Dcmi(SharedLibrary library, bool second_interface)
      : library_(std::move(library)), second_interface_(second_interface) {}

  // A message for each symbol that the library lacks.
  const std::vector<std::string>& missing() const { return missing_; }

  // As they were when the library was initialised. A card that had not started then is left out,
  // or has a negative id.
  absl::StatusOr<std::vector<int>> Cards() const;
  absl::StatusOr<int> CountChips(int card) const;
  absl::StatusOr<int> LogicId(ChipAddress at) const;
  absl::StatusOr<DieId> Serial(ChipAddress at) const;
  absl::StatusOr<int> LinkType(ChipAddress from, ChipAddress to) const;

  absl::StatusOr<ChipResources> Resources(ChipAddress at) const;
  absl::StatusOr<VnpuInfo> Vnpu(ChipAddress at, uint32_t id) const;
  absl::StatusOr<VnpuInfo> VnpuActivity(ChipAddress at, uint32_t id) const;
  // The size and the amount in use: of HBM or, on a chip without it, of DDR.
  absl::StatusOr<std::pair<uint64_t, uint64_t>> MemoryMib(ChipAddress at) const;
  absl::StatusOr<std::vector<ProcessMemory>> Processes(ChipAddress at) const;

  Function<char*, uint32_t> driver_version{
      this, {"dcmi_get_driver_version", "dcmiv2_get_driver_version"}};
  Function<uint32_t, uint32_t*> physical_id{
      this, {"dcmi_get_device_phyid_from_logicid", "dcmiv2_get_chip_phy_id_by_dev_id"}};
  ChipFunction<ChipInfo*> chip_info{
      this, {"dcmi_get_device_chip_info_v2", "dcmiv2_get_device_chip_info"}};
  ChipFunction<ChipInfo*> old_chip_info{
      this, {"dcmi_get_device_chip_info", "dcmiv2_get_device_chip_info"}};
  ChipFunction<BoardInfo*> board_info{this, {"dcmi_get_device_board_info"}};
  ChipFunction<PcieInfo*> pcie_info{
      this, {"dcmi_get_device_pcie_info_v2", "dcmiv2_get_device_pcie_info"}};
  Function<int*> die_policy{this, {.first = "dcmi_get_multi_die_policy", .optional = true}};

  ChipFunction<int, uint32_t*> utilization{
      this, {"dcmi_get_device_utilization_rate", "dcmiv2_get_device_utilization_rate"}};
  ChipFunction<int*> temperature{this,
                                 {"dcmi_get_device_temperature", "dcmiv2_get_device_temperature"}};
  ChipFunction<int*> chip_deciwatts{this,
                                    {"dcmi_get_device_power_info", "dcmiv2_get_device_power_info"}};
  Function<int, int*> card_deciwatts{this, {"dcmi_mcu_get_power_info"}};

  ChipFunction<uint32_t*> health{this, {"dcmi_get_device_health", "dcmiv2_get_device_health"}};
  ChipFunction<int*, uint32_t*, uint32_t> fault_codes{
      this, {"dcmi_get_device_errorcode_v2", "dcmiv2_get_device_error_code_list"}};
  ChipFunction<uint32_t, char*, int> fault_text{
      this, {"dcmi_get_device_errorcode_string", "dcmiv2_get_device_error_info"}};
  ChipFunction<EventFilter, void (*)(Event*)> subscribe{
      this, {"dcmi_subscribe_fault_event", "dcmiv2_subscribe_fault_event"}};

  Function<int, uint8_t*> work_mode{this, {"dcmi_get_npu_work_mode"}};
  Function<int*> vnpu_mode{this, {"dcmi_get_vdevice_mode"}};
  Function<uint32_t*> recover_mode{this, {"dcmi_get_vnpu_config_recover_mode"}};
  ChipFunction<VnpuOrder*, CreatedVnpu*> create_vnpu{this, {"dcmi_create_vdevice"}};
  ChipFunction<uint32_t> destroy_vnpu{this, {"dcmi_set_destroy_vdevice"}};

 private:
  template <typename Answer>
  absl::StatusOr<Answer> AskOfVnpus(ChipAddress at, uint32_t question, Answer answer) const;

  Function<int*, int*, int> list_{this, {"dcmi_get_card_list", "dcmiv2_get_device_list"}};
  Function<int, int*, int*, int*> chips_in_card_{this, {"dcmi_get_device_id_in_card"}};
  Function<int*, int, int> logic_id_{this, {"dcmi_get_device_logic_id"}};
  ChipFunction<int, DieId*> die_id_{this, {"dcmi_get_device_die_v2", "dcmiv2_get_device_die_id"}};
  ChipFunction<int, int, int*> link_to_chip_{this, {"dcmi_get_topo_info_by_device_id"}};
  ChipFunction<int, int*> link_to_logic_id_{this, {.second = "dcmiv2_get_topo_info_by_device_id"}};
  ChipFunction<HbmInfo*> hbm_info_{this,
                                   {"dcmi_get_device_hbm_info", "dcmiv2_get_device_hbm_info"}};
  ChipFunction<DdrInfo*> ddr_info_{this, {"dcmi_get_device_memory_info_v3"}};
  ChipFunction<ProcessMemory*, int*> processes_{
      this, {"dcmi_get_device_resource_info", "dcmiv2_get_device_proc_mem_info"}};
  ChipFunction<int, uint32_t, void*, uint32_t*> query_{this, {"dcmi_get_device_info"}};
};

}  // namespace accelslice::ascend
