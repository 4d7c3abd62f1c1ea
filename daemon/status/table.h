// Tables for a terminal. Pure.
#pragma once

#include <string>
#include <vector>

#include "proto/status.pb.h"

namespace accelslice {

using Row = std::vector<std::string>;

// Aligned columns of printable text, with "-" for an empty cell. Nothing at all without rows.
std::string Table(const Row& header, std::vector<Row> rows);

// Its health and its restrictions, such as "healthy,cordoned".
std::string HealthCell(const api::Device& device);

}  // namespace accelslice
