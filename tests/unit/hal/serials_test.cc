#include "hal/serials.h"

#include "gtest/gtest.h"

namespace accelslice {
namespace {

constexpr PciAddress kFirst = {.bus = 1};
constexpr PciAddress kSecond = {.bus = 2};

TEST(Serials, ACardKeepsItsIdAtANewAddress) {
  Serials serials("acme");
  serials.Saw({{"a", kFirst}});
  serials.Saw({{"a", kSecond}});
  EXPECT_EQ(serials.IdOf("a", kSecond), DeviceId("acme-a"));
}

TEST(Serials, ASharedSerialNamesNeitherCardEvenAfterOneIsGone) {
  Serials serials("acme");
  serials.Saw({{"a", kFirst}, {"a", kSecond}});
  serials.Saw({{"a", kSecond}});
  EXPECT_EQ(serials.IdOf("a", kSecond), DeviceId::FromAddress("acme", kSecond));
}

}  // namespace
}  // namespace accelslice
