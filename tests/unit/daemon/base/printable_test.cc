#include "daemon/base/printable.h"

#include "gtest/gtest.h"

namespace accelslice {
namespace {

TEST(Printable, LeavesTextOfAnyLanguageAlone) {
  EXPECT_EQ(Printable("\"风扇\" défaillant, מאוורר"), "\"风扇\" défaillant, מאוורר");
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("a\x1b[2J\n"), R"(a\x1b[2J\n)");
  EXPECT_EQ(Printable("\u009b2J"), R"(\u009b2J)");
  EXPECT_EQ(Printable("\u202eab\u202c"), R"(\u202eab\u202c)");
  EXPECT_EQ(Printable("\x9b"), "\ufffd");
}

}  // namespace
}  // namespace accelslice
