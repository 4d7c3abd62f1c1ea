// What the page and the terminal both say about a status. Pure. Nothing is escaped.
#pragma once

#include <string>
#include <vector>

#include "proto/status.pb.h"

namespace accelslice {

bool IsHealthy(const api::Device& device);
bool IsSliceable(const api::Device& device);
// Why a device takes no new pods whatever its health, in a word or two each.
std::vector<std::string> Restrictions(const api::Device& device);

struct Trouble {
  bool fault = false;  // False for a cordon or a wait, which may be as intended.
  std::string what;
  std::string why;
  std::string pods;  // Those on the device, if it is about one.
};
// Faults first.
std::vector<Trouble> Troubles(const api::Status& status);

// A device's memory or its cores.
struct Bar {
  std::string name;
  std::vector<double> shares;  // From 0 to 1, for each grant in order. 0 for a borrowed one.
  std::string caption;
};
std::vector<Bar> Bars(const api::Device& device);

// "namespace/pod", or the uid of a pod whose name is not known.
std::string PodName(const api::Grant& grant);
// The grant's size and use, in one line.
std::string Figures(const api::Grant& grant);
// The known readings, in one line.
std::string Figures(const api::Device& device);
// What limits slicing.
std::vector<std::string> SlicingNotes(const api::Device& device);

}  // namespace accelslice
