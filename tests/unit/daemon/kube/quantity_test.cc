#include "daemon/kube/quantity.h"

#include <limits>

#include "gtest/gtest.h"

namespace accelslice {
namespace {

TEST(Quantity, ReadsEveryFormThatKubernetesWrites) {
  const std::pair<const char*, int64_t> cases[] = {{"0", 0},
                                                   {"+25", 25},
                                                   {"16k", 16'000},
                                                   {"2G", 2'000'000'000},
                                                   {"1e3", 1000},
                                                   {"1E3", 1000},
                                                   {"1E", 1'000'000'000'000'000'000},
                                                   {"2000m", 2},
                                                   {"1.5Ki", 1536},
                                                   {"16Gi", 16LL << 30},
                                                   {"7Ei", 7LL << 60},
                                                   {"0.1k", 100},
                                                   {"9007199254740993", 9'007'199'254'740'993}};
  for (const auto& [text, value] : cases) EXPECT_EQ(ParseQuantity(text), Quantity{value}) << text;
}

TEST(Quantity, RoundsAFractionUp) {
  EXPECT_EQ(ParseQuantity("1n"), (Quantity{1, false}));
  EXPECT_EQ(ParseQuantity("12500m"), (Quantity{13, false}));
  EXPECT_EQ(ParseQuantity("0.1Gi"), (Quantity{107'374'183, false}));
  EXPECT_EQ(ParseQuantity("1e-2000000000"), (Quantity{1, false}));
}

TEST(Quantity, CapsWhatDoesNotFit) {
  for (const char* text : {"8Ei", "1e2000000000", "99999999999999999999999999999999999Ei"})
    EXPECT_EQ(ParseQuantity(text), Quantity{std::numeric_limits<int64_t>::max()}) << text;
}

TEST(Quantity, RefusesWhatIsNegativeOrMalformed) {
  for (const char* text : {"", "-1", "Gi", "1K", "1.2.3", ".", "1e", "1 Gi", "1Gi "})
    EXPECT_EQ(ParseQuantity(text), std::nullopt) << text;
}

TEST(Quantity, IsWrittenWithTheLargestExactSuffix) {
  EXPECT_EQ(FormatQuantity(0), "0");
  EXPECT_EQ(FormatQuantity(100), "100");
  EXPECT_EQ(FormatQuantity(64LL << 30), "64Gi");
  EXPECT_EQ(FormatQuantity(65520LL << 20), "65520Mi");
}

}  // namespace
}  // namespace accelslice
