#include "daemon/selftest/pseudonyms.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace accelslice::selftest {
namespace {

using Kind = HostCopy::Entry::Kind;

// A file, or a "key value" line, holds a serial if its name contains one of these.
constexpr const char* kSerialNames[] = {"serial", "uuid", "guid", "unique_id", "hive_id"};
// Anything shorter, such as the 0 of a card without a serial, identifies nothing and is also found
// in other values.
constexpr size_t kShortestSerial = 6;
constexpr absl::string_view kUuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

bool NamesSerial(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return std::ranges::any_of(kSerialNames,
                             [&](const char* word) { return absl::StrContains(lower, word); });
}

bool IsDigits(absl::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Empty for a device that is named by its address.
absl::string_view SerialIn(const Device& device) {
  absl::string_view id = device.id.str();
  if (absl::StartsWith(id, DeviceId::FromAddress(device.backend, device.pci_address).str())) {
    return "";
  }
  absl::ConsumePrefix(&id, device.backend + "-");
  const size_t partition = id.rfind("-p");
  const bool is_partition = partition != id.npos && IsDigits(id.substr(partition + 2));
  return is_partition ? id.substr(0, partition) : id;
}

}  // namespace

Pseudonyms::Pseudonyms(const HostCopy& copy, std::span<const Device> devices,
                       std::span<const std::string> host_names) {
  // Lines come first. Their numbers are decimal, which settles what a hexadecimal serial without a
  // letter means.
  for (const auto& [path, entry] : copy.entries) {
    if (entry.kind != Kind::kFile) continue;
    for (const absl::string_view line : absl::StrSplit(entry.text, '\n')) {
      const size_t key_end = line.find_first_of(" \t:=");
      const size_t value = line.find_first_not_of(" \t:=", key_end);
      if (value != line.npos && NamesSerial(line.substr(0, key_end))) AddSerial(line.substr(value));
    }
  }
  for (const auto& [path, entry] : copy.entries) {
    if (entry.kind == Kind::kFile && NamesSerial(path.substr(path.rfind('/')))) {
      AddSerial(entry.text);
    }
  }
  for (const Device& device : devices) AddSerial(SerialIn(device));
  for (const std::string& name : host_names) AddHostName(name);
}

std::string Pseudonyms::Replace(absl::string_view text) {
  return ReplaceHostNames(ReplaceSerials(text));
}

HostCopy Pseudonyms::Replace(const HostCopy& copy) {
  // A host may well be called "dev".
  const auto replace_name = [&](const std::string& path, const std::string& name) {
    return IsKernelPath(path) ? ReplaceSerials(name) : Replace(name);
  };
  HostCopy replaced;
  for (const auto& [path, entry] : copy.entries) {
    replaced.entries[replace_name(path, path)] = {entry.kind, entry.kind == Kind::kLink
                                                                  ? replace_name(path, entry.text)
                                                                  : Replace(entry.text)};
  }
  for (const auto& [path, cause] : copy.unreadable) {
    replaced.unreadable[replace_name(path, path)] = Replace(cause);
  }
  return replaced;
}

void Pseudonyms::AddSerial(absl::string_view serial) {
  serial = absl::StripAsciiWhitespace(serial);
  const bool is_hex = absl::ConsumePrefix(&serial, "0x") || !IsDigits(serial);
  const std::string text(serial);
  if (text.size() < kShortestSerial || serials_.contains(text) || AddUuids(text)) return;
  if (uint64_t number = 0;
      is_hex ? absl::SimpleHexAtoi(text, &number) : absl::SimpleAtoi(text, &number)) {
    if (absl::StrCat(number).size() < kShortestSerial) return;
    AddNumber(number);
  }
  if (!serials_.contains(text)) AddSpellings(text, absl::StrCat("serial", ++serial_count_));
}

void Pseudonyms::AddNumber(uint64_t number) {
  if (serials_.contains(absl::StrCat(number))) return;
  const uint64_t stand_in = 0xa000000000000000 + ++serial_count_;
  AddSpellings(absl::StrCat(number), absl::StrCat(stand_in));
  for (const absl::PadSpec padding : {absl::kZeroPad16, absl::kZeroPad6}) {
    AddSpellings(absl::StrCat(absl::Hex(number, padding)), absl::StrCat(absl::Hex(stand_in)));
  }
}

bool Pseudonyms::AddUuids(absl::string_view text) {
  const auto fits = [](char c, char shape) {
    return shape == '-' ? c == '-' : absl::ascii_isxdigit(c);
  };
  bool found = false;
  for (; text.size() >= kUuidShape.size(); text.remove_prefix(1)) {
    const absl::string_view start = text.substr(0, kUuidShape.size());
    if (!std::ranges::equal(start, kUuidShape, fits)) continue;
    found = true;
    if (serials_.contains(std::string(start))) continue;
    AddSpellings(std::string(start),
                 absl::StrFormat("00000000-0000-0000-0000-%012d", ++serial_count_));
  }
  return found;
}

void Pseudonyms::AddSpellings(const std::string& serial, const std::string& stand_in) {
  for (const std::string& spelling :
       {serial, absl::AsciiStrToLower(serial), absl::AsciiStrToUpper(serial)}) {
    serials_.try_emplace(spelling, stand_in);
  }
}

void Pseudonyms::AddHostName(absl::string_view name) {
  const std::string full = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
  const std::string first = full.substr(0, full.find('.'));
  const std::string stand_in = host_names_.contains(first)
                                   ? host_names_.at(first)
                                   : absl::StrCat("host", host_names_.size() + 1);
  for (const std::string& spelling : {full, first}) {
    if (!IsDigits(spelling)) host_names_.try_emplace(spelling, stand_in);
  }
}

std::string Pseudonyms::ReplaceSerials(absl::string_view text) {
  AddUuids(text);
  return absl::StrReplaceAll(text, serials_);
}

// Only whole words, since a short name is also part of other words.
std::string Pseudonyms::ReplaceHostNames(std::string text) const {
  for (size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && IsInWord(text[at - 1])) continue;
    for (const auto& [name, stand_in] : host_names_) {
      if (!absl::StartsWithIgnoreCase(absl::string_view(text).substr(at), name) ||
          IsInWord(text[at + name.size()])) {
        continue;
      }
      text.replace(at, name.size(), stand_in);
      break;
    }
  }
  return text;
}

}  // namespace accelslice::selftest
