#include "backends/hook/loader_cache.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace accelslice {
namespace {

// The file is a Header, its Entries, and the strings and sections that they give the offsets of.
struct Header {
  char magic[20];
  uint32_t entries, string_bytes, flags, sections_at, unused[3];
};

struct Entry {
  uint32_t abi, name_at, path_at, unused;
  uint64_t capabilities;
};

struct Section {
  uint32_t tag, flags, at, size;
};

constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
// Before 2.32, ldconfig put a table in an older format first. No loader needs it.
constexpr std::string_view kOldMagic = "ld.so-1.7.0";
#ifdef __aarch64__
constexpr uint32_t kAbi = 0x0a03;
#else
constexpr uint32_t kAbi = 0x0303;
#endif

void Require(bool holds) {
  if (!holds) throw std::runtime_error("its ld.so.cache is garbled");
}

template <typename T>
T Load(const std::string& cache, size_t at) {
  Require(at + sizeof(T) <= cache.size());
  T value;
  std::memcpy(&value, &cache[at], sizeof value);
  return value;
}

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Adds `shift` to the offset that is stored `at`.
void Shift(std::string& cache, size_t at, uint32_t shift) {
  cache.replace(at, sizeof shift, BytesOf(Load<uint32_t>(cache, at) + shift));
}

void ShiftSections(std::string& cache, size_t at, uint32_t shift) {
  constexpr uint32_t kSubdirectoryNames = 1;
  const auto count = Load<uint32_t>(cache, at + 4);
  Require(count <= 16);
  for (size_t row = at + 8; row < at + 8 + count * sizeof(Section); row += sizeof(Section)) {
    const auto section = Load<Section>(cache, row);
    Shift(cache, row + offsetof(Section, at), shift);
    if (section.tag != kSubdirectoryNames) continue;
    for (size_t name = 0; name < section.size; name += 4) Shift(cache, section.at + name, shift);
  }
}

std::string_view TextAt(const std::string& cache, size_t at) {
  constexpr size_t kLongest = 4096;
  Require(at < cache.size());
  return {&cache[at], strnlen(&cache[at], kLongest)};
}

// The loader's order, in which a run of digits is a number and comes after any other character.
std::vector<int64_t> SortKey(std::string_view name) {
  constexpr int64_t kNumber = 256;
  std::vector<int64_t> key;
  for (const unsigned char c : name) {
    if (!std::isdigit(c)) {
      key.push_back(c);
      continue;
    }
    if (key.empty() || key.back() < kNumber) key.push_back(kNumber);
    key.back() = kNumber + std::min<int64_t>((key.back() - kNumber) * 10 + c - '0', INT32_MAX);
  }
  return key;
}

// Leaves `cache` starting with the header.
Header TakeHeader(std::string& cache) {
  if (cache.empty()) (cache = kMagic).resize(sizeof(Header));
  const bool has_old_table = cache.starts_with(kOldMagic);
  if (has_old_table) cache.erase(0, (16 + 12 * size_t{Load<uint32_t>(cache, 12)} + 7) / 8 * 8);
  Require(cache.starts_with(kMagic));
  auto header = Load<Header>(cache, 0);
  // Those count from the start of the old table. The libraries are found without them.
  if (has_old_table) header.sections_at = 0;
  return header;
}

}  // namespace

std::string WithLibraries(std::string cache, const std::vector<std::string>& paths) {
  Header header = TakeHeader(cache);
  std::vector<Entry> entries;
  for (size_t i = 0; i < header.entries; ++i) {
    entries.push_back(Load<Entry>(cache, sizeof header + i * sizeof(Entry)));
  }
  const size_t table_end = sizeof header + entries.size() * sizeof(Entry);

  for (const std::string& path : paths) {
    const size_t directory_length = path.rfind('/') + 1;
    // The table is in descending order.
    const auto place = std::ranges::lower_bound(
        entries, SortKey(path.substr(directory_length)), std::greater(),
        [&](const Entry& entry) { return SortKey(TextAt(cache, entry.name_at)); });
    if (place != entries.end() && TextAt(cache, place->path_at) == path) continue;
    const auto at = static_cast<uint32_t>(cache.size());
    entries.insert(place, {kAbi, static_cast<uint32_t>(at + directory_length), at});
    cache.append(path).push_back('\0');
    header.string_bytes += path.size() + 1;
  }

  // All that follows the table moves by the length of the new entries.
  const auto shift = static_cast<uint32_t>((entries.size() - header.entries) * sizeof(Entry));
  header.entries = entries.size();
  if (header.sections_at != 0) {
    ShiftSections(cache, header.sections_at, shift);
    header.sections_at += shift;
  }
  std::string edited(BytesOf(header));
  for (Entry& entry : entries) {
    entry.name_at += shift;
    entry.path_at += shift;
    edited += BytesOf(entry);
  }
  return edited.append(cache, table_end);
}

}  // namespace accelslice
