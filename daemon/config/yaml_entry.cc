#include "daemon/config/yaml_entry.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "yaml-cpp/eventhandler.h"

namespace accelslice {
namespace {

constexpr size_t kLongestKeyShown = 80;

// Notes where the latest document began. YAML::LoadAll cannot count documents for us: it never
// returns from a stray ','.
struct DocumentStart : YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override { line = mark.line + 1; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int line = 0;
};

absl::Status ErrorAt(int line, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", problem));
}

// The parser seldom names the cause, which is often an unseen character here or a line earlier.
absl::Status SyntaxError(const std::string& yaml, const YAML::Exception& error) {
  const std::vector<absl::string_view> lines = absl::StrSplit(yaml, '\n');
  const int index = std::clamp(error.mark.line, 0, static_cast<int>(lines.size()) - 1);
  const std::string earlier = index > 0 ? ", after " + Excerpt(lines[index - 1]) : "";
  return ErrorAt(index + 1, absl::StrCat("not valid YAML: ", error.msg, ", at ",
                                         Excerpt(lines[index]), earlier));
}

std::string Describe(const YAML::Node& node) {
  if (node.IsScalar()) return Excerpt(node.Scalar());
  if (node.IsMap()) return "a mapping";
  return node.IsSequence() ? "a list" : "nothing";
}

}  // namespace

absl::StatusOr<YamlEntry> YamlEntry::Parse(const std::string& yaml) {
  try {
    std::istringstream stream(yaml);
    YAML::Parser parser(stream);
    DocumentStart start;
    if (parser.HandleNextDocument(start) && parser.HandleNextDocument(start)) {
      return ErrorAt(start.line, "expected one YAML document, found the start of another");
    }
    return YamlEntry("", "", std::max(start.line, 1), YAML::Load(yaml));
  } catch (const YAML::Exception& error) {
    return SyntaxError(yaml, error);
  }
}

absl::Status YamlEntry::ForEach(const Reader& read) const {
  if (empty()) return absl::OkStatus();
  if (!value_.IsMap()) return Expected("a mapping of keys to values");
  std::map<std::string, int> first_lines;
  for (const auto& pair : value_) {
    const int line = pair.first.Mark().line + 1;
    if (!pair.first.IsScalar()) return YamlEntry(path_, key_, line, pair.first).Expected("a key");
    const std::string& key = pair.first.Scalar();
    const std::string shown = absl::CHexEscape(key.substr(0, kLongestKeyShown));
    const YamlEntry entry(absl::StrCat(path_, path_.empty() ? "" : ".", shown), key, line,
                          pair.second);
    if (const auto [first, fresh] = first_lines.emplace(key, line); !fresh) {
      return entry.Error(absl::StrCat("duplicate key; it is also on line ", first->second));
    }
    RETURN_IF_ERROR(read(entry));
  }
  return absl::OkStatus();
}

absl::Status YamlEntry::ReadKeys(const Keys& keys) const {
  return ForEach([&](const YamlEntry& entry) {
    if (const auto known = keys.find(entry.key()); known != keys.end()) return known->second(entry);
    const auto name = [](std::string* out, const auto& pair) { out->append(pair.first); };
    return entry.Error("unknown key; expected one of: " + absl::StrJoin(keys, ", ", name));
  });
}

absl::Status YamlEntry::ForEachItem(const Reader& read) const {
  if (empty()) return absl::OkStatus();
  if (!value_.IsSequence()) return Expected("a list");
  for (size_t index = 0; index < value_.size(); ++index) {
    const YAML::Node item = value_[index];
    RETURN_IF_ERROR(
        read(YamlEntry(absl::StrCat(path_, "[", index, "]"), "", item.Mark().line + 1, item)));
  }
  return absl::OkStatus();
}

absl::Status YamlEntry::ReadBool(bool& out) const {
  return YAML::convert<bool>::decode(value_, out) ? absl::OkStatus() : Expected("true or false");
}

absl::Status YamlEntry::ReadNumber(int least, int most, int& out) const {
  if (absl::SimpleAtoi(text(), &out) && out >= least && out <= most) return absl::OkStatus();
  return Expected(absl::StrCat("a whole number from ", least, " to ", most));
}

absl::Status YamlEntry::ReadChoice(const std::vector<std::string>& choices,
                                   std::string& out) const {
  if (std::ranges::count(choices, text()) == 0) return Expected(absl::StrJoin(choices, " or "));
  out = text();
  return absl::OkStatus();
}

absl::Status YamlEntry::ReadDuration(std::chrono::milliseconds least,
                                     std::chrono::milliseconds most,
                                     std::chrono::milliseconds& out) const {
  const absl::Duration low = absl::FromChrono(least);
  const absl::Duration high = absl::FromChrono(most);
  absl::Duration duration;
  if (!absl::ParseDuration(text(), &duration) || duration < low || duration > high) {
    return Expected(absl::StrCat("a duration with its unit, from ", absl::FormatDuration(low),
                                 " to ", absl::FormatDuration(high)));
  }
  out = absl::ToChronoMilliseconds(duration);
  return absl::OkStatus();
}

absl::Status YamlEntry::Error(absl::string_view problem) const {
  return ErrorAt(line_, absl::StrCat(path_, path_.empty() ? "" : ": ", problem));
}

absl::Status YamlEntry::Expected(absl::string_view wanted) const {
  return Error(absl::StrCat("expected ", wanted, ", found ", Describe(value_)));
}

}  // namespace accelslice
