// Holds the part `config` of the chart's values.schema.json equal to what the daemon reads. It
// walks the schema, and asks the daemon about a small file for each key and value.

#include <fstream>
#include <regex>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "backends/backends.h"
#include "daemon/config/config.h"
#include "daemon/config/config_text.h"
#include "nlohmann/json.hpp"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using nlohmann::json;
using Path = json::json_pointer;

// For the few keywords that the schema has on a single value.
bool Allows(const json& rule, const json& value) {
  const auto holds = [&](const std::string& keyword, const json& operand) -> bool {
    if (keyword == "type") {
      return operand == (value.is_number_integer() ? "integer" : value.type_name());
    }
    if (keyword == "enum") return std::find(operand.begin(), operand.end(), value) != operand.end();
    if (keyword == "minimum") return value >= operand;
    if (keyword == "maximum") return value <= operand;
    if (keyword == "not") return !Allows(operand, value);
    if (keyword == "anyOf") {
      return std::any_of(operand.begin(), operand.end(),
                         [&](const json& option) { return Allows(option, value); });
    }
    if (keyword != "pattern") throw std::invalid_argument("teach this test " + keyword);
    return !value.is_string() ||
           std::regex_search(value.get<std::string>(), std::regex(operand.get<std::string>()));
  };
  for (const auto& [keyword, operand] : rule.items()) {
    if (!holds(keyword, operand)) return false;
  }
  return true;
}

class ChartSchema : public testing::Test {
 protected:
  absl::StatusOr<Config> Parse(const Path& path, const json& value) const {
    json file = {{"version", 1}};
    if (absl::StartsWith(path.to_string(), "/nodes/0")) file["nodes"][0]["names"] = {"other"};
    // The library would take an empty key for an index.
    if (path.back().empty()) file[path.parent_pointer()] = json::object();
    file[path] = value;
    return ParseConfig(file.dump(), backends_);
  }

  // The words that the daemon offers in place of a wrong key or value.
  std::set<std::string> Offered(const Path& path, const std::string& pattern) const {
    const std::string message(Parse(path, "?").status().message());
    std::smatch found;
    if (!std::regex_search(message, found, std::regex(pattern))) return {};
    return absl::StrSplit(found.str(1), absl::ByAnyChar(", "), absl::SkipEmpty());
  }

  void CheckValues(const Path& path, const json& rule) const {
    json values = {"",
                   "?",
                   "5",
                   "1s",
                   "1.5s",
                   "1s500ms",
                   "1d",
                   "1 s",
                   "-1s",
                   "/opt/x",
                   "opt/x",
                   "/a:/b",
                   "/a/../b",
                   "/a/..b",
                   "x.io/gpu",
                   "X.io/gpu",
                   "x..io/gpu",
                   "x.io/gpu-",
                   "x.io/a/b",
                   "kubernetes.io/gpu",
                   "requests.x/gpu",
                   "x.io/gpu-memory-gib",
                   "x.io/" + std::string(50, 'g'),
                   "x.io/" + std::string(51, 'g'),
                   "gpu-1.x.io",
                   "GPU_1",
                   nullptr,
                   json::array({1}),
                   json::object()};
    for (const std::string& word : Offered(path, "expected (.*), found")) values.push_back(word);
    for (const json& choice : rule.value("enum", json::array())) values.push_back(choice);
    if (rule.value("type", "") == "boolean") values.insert(values.end(), {true, false});
    if (rule.contains("minimum")) {
      const int least = rule.at("minimum");
      const int most = rule.at("maximum");
      values.insert(values.end(), {least - 1, least, most, most + 1, 1.5});
    }
    int accepted = 0;
    for (const json& value : values) {
      const absl::StatusOr<Config> config = Parse(path, value);
      // The daemon also takes a number or a boolean in quotes.
      const json bare =
          value.is_string() ? json::parse(value.get<std::string>(), nullptr, false) : value;
      const bool allowed =
          Allows(rule, value) || ((bare.is_number() || bare.is_boolean()) && Allows(rule, bare));
      EXPECT_EQ(allowed, config.ok()) << path << " = " << value << ": " << config.status();
      accepted += config.ok();
      // Nor may ConfigText forget a key.
      if (config.ok() && !absl::StartsWith(path.to_string(), "/nodes")) {
        EXPECT_EQ(ParseConfig(ConfigText(*config), backends_), config) << path;
      }
    }
    EXPECT_GT(accepted, 0) << path;
  }

  // For a mapping whose keys the user chooses.
  void CheckFreeKeys(const Path& path, const json& rule) const {
    const json value = path.back() == "matchLabels" ? json("x") : json::object();
    std::vector<std::string> keys = {"",          "0000:C3:00.0", "63:00.0", "63:20.0",
                                     "63:00.8",   "card0",        "Big One", "x.io/pool",
                                     "X.io/pool", "pool=a",       "a/b/c"};
    for (const Backend& backend : backends_) keys.push_back(backend.name + "-0a.1_2-p3");
    for (const std::string& key : keys) {
      EXPECT_EQ(Allows(rule.at("propertyNames"), key), Parse(path / key, value).ok())
          << path << " " << key;
    }
    Check(path / keys.back(), rule.at("additionalProperties"));
  }

  void Check(const Path& path, const json& rule) const {
    if (rule.contains("$ref")) {
      Check(path, schema_.at(Path(rule.at("$ref").get<std::string>().substr(1))));
    } else if (rule.contains("items")) {
      Check(path / 0, rule.at("items"));
    } else if (rule.contains("propertyNames")) {
      CheckFreeKeys(path, rule);
    } else if (rule.contains("properties")) {
      std::set<std::string> keys;
      for (const auto& [key, inner] : rule.at("properties").items()) {
        keys.insert(key);
        Check(path / key, inner);
      }
      EXPECT_EQ(keys, Offered(path / "?", "unknown key; expected one of: (.*)")) << path;
      EXPECT_EQ(rule.value("additionalProperties", json()), false) << path;
    } else {
      CheckValues(path, rule);
    }
  }

  const std::vector<Backend> backends_ = AllBackends();
  const json schema_ = json::parse(std::ifstream(CHART_SCHEMA));
};

TEST_F(ChartSchema, HasTheDaemonsKeysAndValues) {
  Check(Path(), schema_.at("properties").at("config"));
}

}  // namespace
}  // namespace accelslice
