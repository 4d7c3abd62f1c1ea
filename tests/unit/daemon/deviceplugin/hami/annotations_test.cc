#include "daemon/deviceplugin/hami/annotations.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

const absl::Time kMorning = absl::FromCivil(absl::CivilHour(2026, 3, 1, 8), absl::UTCTimeZone());

TEST(Annotations, RegistersAsJson) {
  const Registered devices[] = {{"npuA", 0, 4, Mebibytes(65536), 20, "Ascend910B3", 0, true, 0},
                                {"xpuA", 5, 4, Mebibytes(98304), 100, "XPU", 1, false}};
  EXPECT_EQ(EncodeRegisterJson(devices),
            R"([{"count":4,"custominfo":{"NetworkID":0},"devcore":20,"devmem":65536,"health":true,)"
            R"("id":"npuA","index":0,"numa":0,"type":"Ascend910B3"},{"count":4,"devcore":100,)"
            R"("devmem":98304,"health":false,"id":"xpuA","index":5,"numa":1,"type":"XPU"}])");
}

TEST(Annotations, RegistersAsRecordsOfNineFields) {
  const Registered devices[] = {{"S1", 0, 4, Mebibytes(32768), 100, "DCU-K100", 0, true},
                                {"S2", 3, 4, Mebibytes(32768), 100, "DCU-K100", 1, false}};
  EXPECT_EQ(EncodeRegisterRecords(devices),
            "S1,4,32768,100,DCU-K100,0,true,0,hami-core:"
            "S2,4,32768,100,DCU-K100,1,false,3,hami-core:");
}

TEST(Annotations, TheHandshakeIsAReportInUtc) {
  EXPECT_EQ(EncodeHandshake(kMorning), "Reported_2026.03.01 08:00:00");
}

TEST(Annotations, ChoicesAreGroupedByContainer) {
  const Choice a = {"a", "AMD Instinct MI210", Mebibytes(8192), 26};
  const Choice b = {"b", "DCU", Mebibytes(4000), 0};
  EXPECT_THAT(ParseChoices("a,AMD Instinct MI210,8192,26:b,DCU,4000,0:;b,DCU,4000,0:;").value(),
              ElementsAre(ElementsAre(a, b), ElementsAre(b)));
  for (const char* text : {";b,DCU,4000,0:;;;", ",,0,0:;b,DCU,4000,0", "b,DCU,4000,0,extra:;"}) {
    EXPECT_THAT(ParseChoices(text).value(), ElementsAre(ElementsAre(b))) << text;
  }
  EXPECT_THAT(ParseChoices(";").value(), IsEmpty());
}

TEST(Annotations, ABadChoiceIsQuoted) {
  for (const std::string bad : {"a", "a,T,1", ",T,1,1", "a,T,,1", "a,T,-1,1", "a,T,1,+1",
                                "a,T, 1,1", "a,T,16Gi,1", "a,T,1.5,1", "a,T,2147483648,1"}) {
    EXPECT_THAT(ParseChoices("good,T,1,1:;" + bad + ":;"), FailsWith('"' + bad + "\" is not"));
  }
}

TEST(Annotations, ShapesComeWithOrWithoutATemplate) {
  EXPECT_THAT(
      ParseShapes(R"([{"UUID":"a","temp":"vir05_1c_16g","memory":16384},{"UUID":"b"}])").value(),
      ElementsAre(ChosenShape{"a", "vir05_1c_16g"}, ChosenShape{"b", ""}));
  EXPECT_THAT(ParseShapes("null").value(), IsEmpty());
}

TEST(Annotations, BadShapesAreRefused) {
  for (const char* bad : {"", "[", "7", R"({"UUID":"a"})", "[null]", "[{}]", R"([{"UUID":1}])",
                          R"([{"UUID":"a","temp":[]}])", "[{\"UUID\":\"\xff\"}]"}) {
    EXPECT_THAT(ParseShapes(bad), FailsWith("is not a list like")) << bad;
  }
  EXPECT_THAT(ParseShapes(std::string(32000, '[') + std::string(32000, ']')),
              FailsWith("is not a list like"));
}

TEST(Annotations, ALockIsATimeAndMaybeAnOwner) {
  EXPECT_EQ(ParseLock("2026-03-01T08:00:00Z").value(), NodeLock{kMorning});
  EXPECT_EQ(ParseLock("2026-03-01T16:00:00+08:00,ml,job").value(),
            (NodeLock{kMorning, "ml", "job"}));
  for (const char* bad : {"", "noon", "noon,ml,job", "2026-03-01T08:00:00Z,ml",
                          "2026-03-01T08:00:00Z,,job", "2026-03-01T08:00:00Z,ml,job,uid"}) {
    EXPECT_THAT(ParseLock(bad), FailsWith("is not a time")) << bad;
  }
}

TEST(Annotations, OverlongInputIsRefused) {
  const std::string text((64 << 10) + 1, ';');
  EXPECT_OK(ParseChoices(text.substr(1)));
  EXPECT_THAT(ParseChoices(text), FailsWith("longer than 64 KiB"));
  EXPECT_THAT(ParseShapes(text), FailsWith("longer than 64 KiB"));
  EXPECT_THAT(ParseLock(text), FailsWith("longer than 64 KiB"));
}

TEST(Annotations, WhatASchedulerWritesIsReadBack) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto number = [&] { return static_cast<int>(random() >> (1 + random() % 31)); };
    const auto word = [&] { return absl::StrCat("w-", absl::Hex(random())); };

    std::vector<std::vector<Choice>> containers(random() % 5);
    std::vector<ChosenShape> shapes;
    std::vector<std::string> objects;
    std::string text;
    for (std::vector<Choice>& choices : containers) {
      text.append(random() % 3, ';');
      choices.resize(1 + random() % 8);
      for (Choice& choice : choices) {
        choice = {word(), word(), Mebibytes(number()), number()};
        absl::StrAppend(&text, choice.id, ",", choice.type, ",", choice.memory.count(), ",",
                        choice.cores, ":");
        shapes.push_back({choice.id, word()});
        objects.push_back(
            absl::StrCat(R"({"UUID":")", choice.id, R"(","temp":")", shapes.back().name, R"("})"));
      }
      text += ';';
    }
    EXPECT_EQ(ParseChoices(text).value(), containers);
    EXPECT_EQ(ParseShapes("[" + absl::StrJoin(objects, ",") + "]").value(), shapes);

    const NodeLock lock = {absl::FromUnixSeconds(number()), word(), word()};
    const absl::TimeZone zone = absl::FixedTimeZone((number() % 24 - 12) * 3600);
    const std::string time = absl::FormatTime(absl::RFC3339_sec, lock.time, zone);
    EXPECT_EQ(ParseLock(absl::StrCat(time, ",", lock.name_space, ",", lock.pod)).value(), lock);
  }
}

}  // namespace
}  // namespace accelslice
