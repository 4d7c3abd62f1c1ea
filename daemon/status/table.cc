#include "daemon/status/table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/base/printable.h"
#include "daemon/status/wording.h"

namespace accelslice {

std::string Table(const Row& header, std::vector<Row> rows) {
  if (rows.empty()) return "";
  rows.insert(rows.begin(), header);
  std::vector<size_t> widths(header.size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = row[column].empty() ? "-" : Printable(row[column]);
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (Row& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column) {
      row[column].resize(widths[column], ' ');
    }
    absl::StrAppend(&text, absl::StrJoin(row, "  "), "\n");
  }
  return text;
}

std::string HealthCell(const api::Device& device) {
  std::vector<std::string> words = Restrictions(device);
  words.insert(words.begin(), device.health());
  return absl::StrJoin(words, ",");
}

}  // namespace accelslice
