// What the page and the terminal both say about a status. Pure. Nothing is escaped.
#pragma once

#include <string>
#include <vector>

#include "proto/status.pb.h"

namespace accelslice {

// The words of api::Device::cordoned_by.
inline constexpr char kByAnnotation[] = "annotation";
inline constexpr char kByCommand[] = "command";

bool IsHealthy(const api::Device& device);
bool IsSliceable(const api::Device& device);
// Why a device takes no new pods whatever its health, in a word or two each.
std::vector<std::string> Restrictions(const api::Device& device);

struct Trouble {
  bool fault = false;  // False for a cordon or a move, which may be as intended.
  std::string what;
  std::string why;
  std::string pods;  // Those on the device, if it is about one.
};
// Faults first.
std::vector<Trouble> Troubles(const api::Status& status);
// The pods and claims that only wait for room, which is no trouble. Or else the others.
std::vector<Trouble> Waits(const api::Status& status, bool stuck = false);
// DRA's state and the evictions so far, in a line each where there is something to tell.
std::vector<std::string> Summary(const api::Status& status);
// The lines of the configuration that results from `nodes`, and a title that names the entries.
std::vector<std::string> MergedConfig(const api::Status& status);
std::string MergedConfigTitle(const api::Status& status);

// A device's memory or its cores.
struct Bar {
  std::string name;
  std::vector<double> shares;  // From 0 to 1, for each grant in order. 0 for a borrowed one.
  std::string caption;
};
std::vector<Bar> Bars(const api::Device& device);

// "namespace/pod", or the uid of a pod whose name is not known. It names the claim, if there is
// one.
std::string HolderName(const api::Grant& grant);
// All the device's holders, in one line.
std::string Holders(const api::Device& device);

// Amounts of one kind. What is booked is never in one line with what is measured.
struct Figures {
  std::string kind;
  std::string text;
};
std::vector<Figures> FiguresOf(const api::Grant& grant);
std::vector<Figures> FiguresOf(const api::Device& device);
// What limits slicing.
std::vector<std::string> SlicingNotes(const api::Device& device);

}  // namespace accelslice
