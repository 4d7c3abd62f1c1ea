#include "daemon/ledger/split_records.h"

#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

Records WithAGrantOf(FrontEnd front_end) {
  return {.grants = {{"owner", std::make_shared<Grant>(Grant{{.front_end = front_end}})}}};
}

TEST(SplitRecords, APartWhoseWriteFailedIsWrittenAgainBeforeTheOtherChanges) {
  for (const auto& [failed, other] : {std::pair(FrontEnd::kDevicePlugin, FrontEnd::kDra),
                                      std::pair(FrontEnd::kDra, FrontEnd::kDevicePlugin)}) {
    SplitRecords parts;
    parts.NoteLoaded(failed, {});
    parts.NoteLoaded(other, {});
    std::vector<FrontEnd> writes;
    absl::Status disk = absl::InternalError("full");
    const auto write = [&](FrontEnd front_end, const Records& /*part*/) {
      writes.push_back(front_end);
      return disk;
    };
    EXPECT_THAT(parts.Save(WithAGrantOf(failed), write), FailsWith("full"));
    EXPECT_THAT(parts.Save(WithAGrantOf(other), write), FailsWith("full"));
    disk = absl::OkStatus();
    EXPECT_OK(parts.Save(WithAGrantOf(other), write));
    EXPECT_THAT(writes, testing::ElementsAre(failed, failed, failed, other));
  }
}

}  // namespace
}  // namespace accelslice
