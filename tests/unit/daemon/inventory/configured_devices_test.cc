#include "daemon/inventory/configured_devices.h"

#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr char kOff[] = "backends: {toy: {enabled: false}}\n";

// The texts of the problems that the configuration leaves.
std::vector<std::string> ProblemsUnder(const std::string& yaml, BackendDevices scanned) {
  const Backend backend = {.name = "toy"};
  ApplyDeviceSettings(ParseConfig("version: 1\n" + yaml, {&backend, 1}).value(), backend, scanned);
  std::vector<std::string> texts;
  texts.reserve(scanned.problems.size());
  for (const Problem& problem : scanned.problems) texts.push_back(problem.text);
  return texts;
}

// The card on bus 1 is served, and the one on bus 2 is not.
BackendDevices TwoCards() {
  return {.devices = {{.id = DeviceId("toy-1"),
                       .backend = "toy",
                       .model = "Big",
                       .pci_address = {.bus = 1}}},
          .problems = {Problem("old library"), Problem::OfServedCard({.bus = 1}, "alarm"),
                       Problem("no driver", PciAddress{.bus = 2})}};
}

BackendDevices FailedScan() { return {.problems = {Problem("no library; see 0000:01:00.0")}}; }

TEST(ConfiguredDevices, ADisabledCardTakesOnlyItsOwnProblemsWithIt) {
  EXPECT_THAT(ProblemsUnder("models: {Big: {enabled: false}}", TwoCards()),
              ElementsAre("old library", "no driver"));
  EXPECT_THAT(ProblemsUnder("devices: {'02:00.0': {enabled: false}}", TwoCards()),
              ElementsAre("old library", "alarm"));
}

TEST(ConfiguredDevices, AFailedScanIsReportedEvenIfItsTextNamesADisabledCard) {
  EXPECT_THAT(ProblemsUnder("devices: {'01:00.0': {enabled: false}}", FailedScan()),
              testing::SizeIs(1));
}

TEST(ConfiguredDevices, ABackendThatIsOffHasNoProblemsForAnothersModelOrAddress) {
  const std::string model = absl::StrCat(kOff, "models: {Other: {enabled: true}}");
  EXPECT_THAT(ProblemsUnder(model, TwoCards()), IsEmpty());
  EXPECT_THAT(ProblemsUnder(model, FailedScan()), IsEmpty());
  EXPECT_THAT(
      ProblemsUnder(absl::StrCat(kOff, "devices: {'09:00.0': {enabled: true}}"), TwoCards()),
      IsEmpty());
}

TEST(ConfiguredDevices, ABackendThatIsOffReportsWhatMayAffectADeviceThatIsOn) {
  EXPECT_THAT(ProblemsUnder(absl::StrCat(kOff, "models: {Big: {enabled: true}}"), TwoCards()),
              testing::SizeIs(3));
  const std::string address = absl::StrCat(kOff, "devices: {'02:00.0': {enabled: true}}");
  EXPECT_THAT(ProblemsUnder(address, TwoCards()), ElementsAre("no driver"));
  EXPECT_THAT(ProblemsUnder(address, FailedScan()), testing::SizeIs(1));
  EXPECT_THAT(ProblemsUnder(absl::StrCat(kOff, "devices: {toy-7: {enabled: true}}"), FailedScan()),
              testing::SizeIs(1));
}

}  // namespace
}  // namespace accelslice
