// Strict reading of YAML. Every error names the line, the key and what was expected.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "yaml-cpp/yaml.h"

namespace accelslice {

// A key and its value, an item of a list, or the whole document.
class YamlEntry {
 public:
  using Reader = std::function<absl::Status(const YamlEntry&)>;
  using Keys = std::map<std::string, Reader>;

  // Refuses more than one document.
  static absl::StatusOr<YamlEntry> Parse(const std::string& yaml);

  // Such as "nodes[0].backends".
  const std::string& path() const { return path_; }
  const std::string& key() const { return key_; }
  bool empty() const { return value_.IsNull(); }
  bool is_scalar() const { return value_.IsScalar(); }
  // The value without its quotes; empty unless it is a scalar.
  const std::string& text() const { return value_.Scalar(); }

  // Reads a mapping in file order and refuses a repeated key. No value counts as an empty mapping.
  absl::Status ForEach(const Reader& read) const;
  // The same, for a mapping that may hold only `keys`.
  absl::Status ReadKeys(const Keys& keys) const;
  // Reads a list. No value counts as an empty one.
  absl::Status ForEachItem(const Reader& read) const;

  absl::Status ReadBool(bool& out) const;
  absl::Status ReadNumber(int least, int most, int& out) const;
  absl::Status ReadChoice(const std::vector<std::string>& choices, std::string& out) const;
  absl::Status ReadDuration(std::chrono::milliseconds least, std::chrono::milliseconds most,
                            std::chrono::milliseconds& out) const;

  // "line 3: backends.hip.form: <problem>".
  absl::Status Error(absl::string_view problem) const;
  // An Error that shows the value beside what was `wanted`.
  absl::Status Expected(absl::string_view wanted) const;

 private:
  YamlEntry(std::string path, std::string key, int line, const YAML::Node& value)
      : path_(std::move(path)), key_(std::move(key)), line_(line), value_(value) {}

  std::string path_;
  std::string key_;
  int line_;
  YAML::Node value_;
};

}  // namespace accelslice
