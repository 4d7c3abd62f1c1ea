// libdcmi.so, with return codes as statuses. The library is not thread-safe.
#pragma once

#include <memory>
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

// Where the library finds a chip.
struct ChipAddress {
  int card = 0;
  int chip = 0;
};

class Dcmi {
  // Declared first, because the functions below are bound through them.
  SharedLibrary library_;
  std::vector<std::string> missing_;

  // Symbols vary by driver release. Calling one that is missing gives kUnimplemented.
  template <typename... Arguments>
  class Function {
   public:
    Function(Dcmi* dcmi, const char* name)
        : name_(name), address_(dcmi->library_.Function<int(Arguments...)>(name)) {
      if (!address_.ok()) dcmi->missing_.emplace_back(address_.status().message());
    }
    absl::Status operator()(Arguments... arguments) const {
      return address_.ok() ? DcmiStatus(name_, (*address_)(arguments...)) : address_.status();
    }

   private:
    const char* name_;
    absl::StatusOr<int (*)(Arguments...)> address_;
  };

  template <typename... Arguments>
  struct ChipFunction : Function<int, int, Arguments...> {
    using Base = Function<int, int, Arguments...>;
    using Base::Base;
    absl::Status operator()(ChipAddress at, Arguments... arguments) const {
      return Base::operator()(at.card, at.chip, arguments...);
    }
  };

 public:
  // Loads and initialises the library.
  static absl::StatusOr<std::unique_ptr<Dcmi>> Open(const HostRoot& root);
  explicit Dcmi(SharedLibrary library) : library_(std::move(library)) {}

  // A message for each symbol that the library lacks.
  const std::vector<std::string>& missing() const { return missing_; }

  absl::StatusOr<ChipResources> Resources(ChipAddress at) const;
  absl::StatusOr<VnpuInfo> Vnpu(ChipAddress at, uint32_t id) const;
  // The size and the amount in use: of HBM or, on a chip without it, of DDR.
  absl::StatusOr<std::pair<uint64_t, uint64_t>> MemoryMib(ChipAddress at) const;

  Function<> init{this, "dcmi_init"};
  Function<char*, uint32_t> driver_version{this, "dcmi_get_driver_version"};
  Function<int*, int*, int> card_list{this, "dcmi_get_card_list"};
  Function<int, int*, int*, int*> chips_in_card{this, "dcmi_get_device_id_in_card"};
  Function<int*, int, int> logic_id{this, "dcmi_get_device_logic_id"};
  Function<uint32_t, uint32_t*> physical_id{this, "dcmi_get_device_phyid_from_logicid"};
  ChipFunction<ChipInfo*> chip_info{this, "dcmi_get_device_chip_info_v2"};
  ChipFunction<ChipInfo*> old_chip_info{this, "dcmi_get_device_chip_info"};
  ChipFunction<BoardInfo*> board_info{this, "dcmi_get_device_board_info"};
  ChipFunction<int, DieId*> die_id{this, "dcmi_get_device_die_v2"};
  ChipFunction<PcieInfo*> pcie_info{this, "dcmi_get_device_pcie_info_v2"};
  ChipFunction<int, int, int*> link_type{this, "dcmi_get_topo_info_by_device_id"};

  ChipFunction<HbmInfo*> hbm_info{this, "dcmi_get_device_hbm_info"};
  ChipFunction<DdrInfo*> ddr_info{this, "dcmi_get_device_memory_info_v3"};
  ChipFunction<int, uint32_t*> utilization{this, "dcmi_get_device_utilization_rate"};
  ChipFunction<int*> temperature{this, "dcmi_get_device_temperature"};
  ChipFunction<int*> chip_deciwatts{this, "dcmi_get_device_power_info"};
  Function<int, int*> card_deciwatts{this, "dcmi_mcu_get_power_info"};

  ChipFunction<uint32_t*> health{this, "dcmi_get_device_health"};
  ChipFunction<int*, uint32_t*, uint32_t> fault_codes{this, "dcmi_get_device_errorcode_v2"};
  ChipFunction<uint32_t, char*, int> fault_text{this, "dcmi_get_device_errorcode_string"};
  ChipFunction<EventFilter, void (*)(Event*)> subscribe{this, "dcmi_subscribe_fault_event"};

  Function<int, uint8_t*> work_mode{this, "dcmi_get_npu_work_mode"};
  Function<int*> vnpu_mode{this, "dcmi_get_vdevice_mode"};
  Function<uint32_t*> recover_mode{this, "dcmi_get_vnpu_config_recover_mode"};
  ChipFunction<int, uint32_t, void*, uint32_t*> query{this, "dcmi_get_device_info"};
  ChipFunction<VnpuOrder*, CreatedVnpu*> create_vnpu{this, "dcmi_create_vdevice"};
  ChipFunction<uint32_t> destroy_vnpu{this, "dcmi_set_destroy_vdevice"};
};

}  // namespace accelslice::ascend
