#include "tests/sim/hardware/ascend/chip.h"

#include <unistd.h>

#include "tests/sim/hardware/ascend/state.h"
#include "tests/sim/hardware/stand_in.h"

namespace accelslice::sim::ascend {

std::optional<Chip> Chip::Load(int number) {
  Chip chip{.number = number};
  if (!Exists(chip.File("chip"))) return std::nullopt;
  std::istringstream fields(stand_in::Read(chip.File("chip")));
  if (fields >> chip.name >> chip.board >> chip.cores >> chip.cpus >> chip.memory >>
      chip.logic_id >> chip.physical_id >> chip.bus >> chip.serial) {
    return chip;
  }
  return std::nullopt;
}

std::string Chip::File(const std::string& file) const { return CardState(number) + "/" + file; }

int Chip::CardId() const {
  const int chips_in_card = is_310() ? 4 : is_910c() ? 2 : 1;
  return chips_in_card == 1 ? number
                            : kMostCards + 1 + static_cast<int>(physical_id) / chips_in_card;
}

std::vector<Process> Chip::Processes() const {
  std::vector<Process> processes;
  std::istringstream lines(stand_in::Read(File("processes")));
  for (Process process = {}; lines >> process.pid >> process.bytes;) processes.push_back(process);
  return processes;
}

uint64_t Chip::UsedMib() const {
  uint64_t used = is_310() ? 622 : is_310p() ? 1810 : 3379;
  for (const Process& process : Processes()) used += process.bytes >> 20;
  return used;
}

bool Exists(const std::string& path) { return access(stand_in::HostPath(path).c_str(), F_OK) == 0; }

std::string StateFile(const std::string& name) { return kState + ("/" + name); }

int Setting(const std::string& name) {
  return Exists(StateFile(name)) ? std::stoi(stand_in::Read(StateFile(name))) : 0;
}

}  // namespace accelslice::sim::ascend
