// Nothing is granted twice, over random sequences of requests, releases, faults and restarts. The
// check reads what containers are given, not the ledger's own sums.

#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

// The CUs or the quarter that a container may use.
std::vector<std::string> Units(const ContainerEdits& edits) {
  if (edits.env.contains("QUARTER")) return {edits.env.at("QUARTER")};
  std::vector<std::string> units;
  for (const absl::string_view range : absl::StrSplit(edits.env.at("HSA_CU_MASK").substr(2), ',')) {
    const std::vector<std::string> ends = absl::StrSplit(range, '-');
    for (int cu = std::stoi(ends.front()); cu <= std::stoi(ends.back()); ++cu) {
      units.push_back(std::to_string(cu));
    }
  }
  return units;
}

class History {
 public:
  History(std::vector<Fleet> fleets, uint32_t seed) : rig_(std::move(fleets)), random_(seed) {}

  void Step() {
    const int dice = Below(100);
    if (dice < 50) {
      Admit(NewClaim());
    } else if (dice < 80) {
      EndOnePod();
    } else if (dice < 85) {
      AnyDevice().health = Below(3) == 0 ? Health::Unhealthy("broken") : Health();
      rig_.Scan();
    } else if (dice < 90) {
      rig_.disk_error = Below(4) == 0 ? absl::ResourceExhaustedError("full") : absl::OkStatus();
      rig_.driver_error = Below(4) == 0 ? absl::DeadlineExceededError("slow") : absl::OkStatus();
    } else if (dice < 95) {
      rig_.ledger().DestroyLeftovers().IgnoreError();
    } else {
      rig_.Restart();
      rig_.ledger().Repair().IgnoreError();
    }
  }

  void CheckNothingIsGrantedTwice() {
    std::set<DeviceId> whole;
    std::map<DeviceId, std::set<std::string>> units;
    std::map<DeviceId, int64_t> mebibytes;
    for (const Claim& claim : running_) {
      for (const Holder& holder : claim.holders) {
        for (const DeviceId& id : holder.whole) ASSERT_TRUE(whole.insert(id).second) << id.str();
        if (!holder.slice) continue;
        const ContainerEdits& edits = rig_.specs.at(holder.cdi_names.front());
        const DeviceId id(edits.env.at("ACCELSLICE_DEVICES"));
        mebibytes[id] += std::stoll(edits.env.at("ACCELSLICE_MEMORY_MIB"));
        for (const std::string& unit : Units(edits)) {
          ASSERT_TRUE(units[id].insert(unit).second) << unit << " of " << id.str();
        }
      }
    }
    for (const auto& [id, sum] : mebibytes) {
      ASSERT_LE(sum, rig_.DeviceOf(id).memory.count()) << id.str();
      ASSERT_FALSE(whole.contains(id)) << id.str();
    }
  }

  void CheckNothingLeaks() {
    rig_.disk_error = rig_.driver_error = absl::OkStatus();
    const std::shared_ptr<const Snapshot> last = rig_.ledger().snapshot();
    for (const auto& [uid, grant] : last->records->grants) ASSERT_OK(rig_.ledger().End(uid));
    ASSERT_OK(rig_.ledger().DestroyLeftovers());
    EXPECT_THAT(rig_.specs, testing::IsEmpty());
    for (const Device& device : rig_.fleets.back().devices) EXPECT_TRUE(device.carvings.empty());
  }

  int admitted() const { return admitted_; }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  Device& AnyDevice() {
    Fleet& fleet = rig_.fleets[Below(rig_.fleets.size())];
    return fleet.devices[Below(fleet.devices.size())];
  }

  Claim NewClaim() {
    const Device& device = AnyDevice();
    std::vector<Holder> holders;
    if (Below(5) == 0) holders.push_back(Whole(device.id, device.resource));
    while (holders.empty() || Below(4) == 0) {
      const Device& like = AnyDevice();
      const auto cores = Below(2) == 0 ? std::optional(1 + Below(60)) : std::nullopt;
      holders.push_back(Sliced(1 + Below(like.nominal_gib / 2), cores, like.resource));
    }
    return PodOf(absl::StrCat("pod", ++pods_), holders);
  }

  void Admit(const Claim& claim) {
    if (!rig_.ledger().Admit(claim).ok()) return;
    running_.push_back(claim);
    ++admitted_;
  }

  void EndOnePod() {
    if (running_.empty()) return;
    const auto pod = running_.begin() + Below(running_.size());
    rig_.ledger().End(pod->pod.uid).IgnoreError();
    running_.erase(pod);
  }

  Rig rig_;
  std::mt19937 random_;
  std::vector<Claim> running_;
  int pods_ = 0;
  int admitted_ = 0;
};

TEST(LedgerProperty, NothingIsGrantedTwiceOrLeaked) {
  const std::vector<Fleet> gpus = {SimulatedFleet("mi210", 3), SimulatedFleet("mi300x", 3)};
  int admitted = 0;
  for (uint32_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    History history({gpus[seed % 2], ToyFleet(2)}, seed);
    for (int step = 0; step < 250; ++step) {
      history.Step();
      ASSERT_NO_FATAL_FAILURE(history.CheckNothingIsGrantedTwice()) << "step " << step;
    }
    history.CheckNothingLeaks();
    admitted += history.admitted();
  }
  EXPECT_GT(admitted, 1000) << "too few pods were placed to show anything";
}

}  // namespace
}  // namespace accelslice
