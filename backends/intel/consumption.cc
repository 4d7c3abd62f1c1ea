#include "backends/intel/consumption.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "backends/intel/names.h"

namespace accelslice::intel {
namespace {

// The percentage of each class of engines that a client has used.
using Shares = std::map<std::string, double>;

// A counter may step back for a while. It is then held in `client` at its earlier value.
Shares SharesSince(const DrmClient& before, DrmClient& client, std::chrono::nanoseconds elapsed) {
  Shares shares;
  for (auto& [name, engines] : client.engines) {
    const auto found = before.engines.find(name);
    if (found == before.engines.end() || !found->second.busy || !engines.busy) continue;
    const Engines& earlier = found->second;
    engines.busy = std::max(*engines.busy, *earlier.busy);
    const double passed = engines.cycles && earlier.cycles
                              ? static_cast<double>(*engines.cycles) - *earlier.cycles
                              : static_cast<double>(elapsed.count());
    if (passed <= 0 || engines.count == 0) continue;
    shares[name] = 100.0 * (*engines.busy - *earlier.busy) / (passed * engines.count);
  }
  return shares;
}

// Of any number of clients.
class Tally {
 public:
  void Add(const DrmClient& client, const Shares& shares) {
    ++clients_;
    bytes_ = bytes_ && client.bytes ? std::optional(*bytes_ + *client.bytes) : std::nullopt;
    for (const auto& [name, percent] : shares) shares_[name] += percent;
  }

  Consumption Total() const {
    Consumption total;
    if (bytes_) total.memory_used = Mebibytes::FromBytes(*bytes_);
    if (clients_ == 0) total.utilization_percent = 0;
    for (const auto& [name, percent] : shares_) {
      total.utilization_percent = std::clamp(percent, total.utilization_percent.value_or(0), 100.0);
    }
    return total;
  }

 private:
  int clients_ = 0;
  std::optional<uint64_t> bytes_ = 0;
  Shares shares_;
};

}  // namespace

ConsumptionMeter::ConsumptionMeter(const HostRoot& root)
    : root_(root), finder_(root), readers_([root](const PciAddress& function, const Source& files) {
        return files ? ReadFdinfoClients(root, function, *files) : ReadSysfsClients(root, function);
      }) {}

void ConsumptionMeter::Measure(std::span<Device* const> cards, Instant now) {
  Sample sample = TakeSample(cards, now);
  for (Device* card : cards) {
    std::map<int, Tally> by_process;
    bool complete = true;
    for (const Function& function : FunctionsOf(*card)) {
      std::optional<DrmClients>& clients = sample[function.address];
      complete = complete && clients;
      if (!clients) continue;
      DrmClients before = last_sample_[function.address].value_or(DrmClients());
      Tally of_function;
      for (auto& [id, client] : *clients) {
        // A driver that has been reloaded gives out the same ids again.
        const Shares shares = before[id].pid == client.pid
                                  ? SharesSince(before[id], client, now - last_time_)
                                  : Shares();
        by_process[client.pid].Add(client, shares);
        of_function.Add(client, shares);
      }
      if (function.measured_partition.empty()) continue;
      card->consumption_by_partition[function.measured_partition] = of_function.Total();
    }
    if (!complete) continue;
    auto& totals = card->consumption_by_process.emplace();
    for (const auto& [pid, tally] : by_process) totals[pid] = tally.Total();
  }
  last_sample_ = std::move(sample);
  last_time_ = now;
}

std::vector<ConsumptionMeter::Function> ConsumptionMeter::FunctionsOf(const Device& card) {
  std::vector<Function> functions = {{card.pci_address, card.device_nodes}};
  for (const auto& [split, attributes] : card.partitions) {
    for (int64_t number = 0; attributes.Has(NodesKey(number)); ++number) {
      const auto address = PciAddress::Parse(attributes.Text(AddressKey(number)));
      if (!address.ok()) continue;
      functions.push_back({*address, absl::StrSplit(attributes.Text(NodesKey(number)), ','),
                           FunctionName(split, number)});
    }
  }
  return functions;
}

ConsumptionMeter::Sample ConsumptionMeter::TakeSample(std::span<Device* const> cards, Instant now) {
  std::map<PciAddress, Source> sources;
  std::vector<Function> unlisted;
  for (const Device* card : cards) {
    for (Function& function : FunctionsOf(*card)) {
      if (ListsClientsInSysfs(root_, function.address)) {
        sources[function.address] = std::nullopt;
      } else {
        unlisted.push_back(std::move(function));
      }
    }
  }

  Sample sample;
  if (std::optional<OpenNodes> open = unlisted.empty() ? std::nullopt : finder_.Find(now)) {
    for (const Function& function : unlisted) {
      std::set<OpenFile> files;
      for (const std::string& node : function.nodes) files.merge((*open)[node]);
      if (files.empty()) {
        sample[function.address] = DrmClients();
      } else {
        sources[function.address] = std::move(files);
      }
    }
  }
  sample.merge(readers_.Run(sources));
  return sample;
}

}  // namespace accelslice::intel
