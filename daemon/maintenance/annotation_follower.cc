#include "daemon/maintenance/annotation_follower.h"

#include <utility>

#include "daemon/base/atomic_file.h"
#include "daemon/base/log.h"
#include "daemon/maintenance/node_annotations.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

constexpr char kFile[] = "/node-annotations.json";
constexpr int kVersion = 1;
constexpr size_t kMaxBytes = size_t{2} << 20;
constexpr int kMode = 0600;

// The watch soon makes up for a file that is damaged or of a later version.
Annotations Read(const std::string& path) {
  try {
    const json file = json::parse(ReadFile(path, kMaxBytes).value_or(""));
    return file.at("version") == kVersion ? file.at("annotations").get<Annotations>()
                                          : Annotations();
  } catch (const json::exception&) {
    return {};
  }
}

absl::Status Save(const std::string& path, const Annotations& annotations) {
  const json file = {{"version", kVersion}, {"annotations", annotations}};
  return WriteAtomically(path, file.dump(2) + "\n", kMode, Durability::kSynced);
}

void CopyEntry(const Annotations& from, const char* key, Annotations& to) {
  to.erase(key);
  if (const auto found = from.find(key); found != from.end()) to.insert(*found);
}

}  // namespace

NamedCordons ReadSavedCordons(const std::string& state_directory) {
  return ReadCordons(Read(state_directory + kFile)).value_or(NamedCordons());
}

AnnotationFollower::AnnotationFollower(Loop& loop, const std::string& state_directory,
                                       Ledger& ledger, size_t backends, Dismiss dismiss,
                                       Problems& problems)
    : path_(state_directory + kFile),
      ledger_(ledger),
      backends_(backends),
      dismiss_(std::move(dismiss)),
      problems_(problems),
      saved_(Read(path_)),
      applied_(saved_),
      latest_(saved_),
      task_(loop.Add({.name = "following the node's annotations", .may_block = true},
                     std::bind_front(&AnnotationFollower::RunOnce, this))) {
  ApplyCordons(saved_).IgnoreError();
  ledger.Subscribe([this] {
    const MutexLock lock(mutex_);
    if (!latest_.empty()) task_.Wake();
  });
}

void AnnotationFollower::Observe(const NodeObject& node) {
  if (node.uid.empty()) return;
  Annotations ours;
  for (const char* key : {kCordonAnnotation, kCordonReasonsAnnotation, kDismissAnnotation})
    CopyEntry(node.annotations, key, ours);
  const MutexLock lock(mutex_);
  if (std::exchange(latest_, ours) != ours) task_.Wake();
}

TimePoint AnnotationFollower::RunOnce(TimePoint now) {
  Annotations wanted;
  {
    const MutexLock lock(mutex_);
    wanted = latest_;
  }
  absl::Status followed = ApplyCordons(wanted);
  if (ledger_.snapshot()->backends.size() >= backends_) {
    followed.Update(DismissNewNames(wanted));
    followed.Update(CheckCordonsAreKnown());
  }
  problems_.Report("following the node's annotations", followed);

  const absl::Status saved = applied_ == saved_ ? absl::OkStatus() : Save(path_, applied_);
  problems_.Report("saving the node's annotations", saved);
  if (!saved.ok()) return now + std::chrono::seconds(5);
  saved_ = applied_;
  return kNever;
}

absl::Status AnnotationFollower::ApplyCordons(const Annotations& wanted) {
  ASSIGN_OR_RETURN(NamedCordons cordons, ReadCordons(wanted));
  for (auto& [name, reason] : cordons) {
    if (reason.empty()) reason = absl::StrCat("by the node's annotation ", kCordonAnnotation);
  }
  const NamedCordons before = ledger_.snapshot()->node_cordons;
  for (const auto& [name, reason] : before) {
    if (!cordons.contains(name)) Log(LogLevel::kInfo, name, " is no longer cordoned by annotation");
  }
  for (const auto& [name, reason] : cordons) {
    if (!before.contains(name)) Log(LogLevel::kInfo, name, " is cordoned: ", reason);
  }
  ledger_.SetNodeCordons(std::move(cordons));
  CopyEntry(wanted, kCordonAnnotation, applied_);
  CopyEntry(wanted, kCordonReasonsAnnotation, applied_);
  return absl::OkStatus();
}

absl::Status AnnotationFollower::DismissNewNames(const Annotations& wanted) {
  ASSIGN_OR_RETURN(const std::set<std::string> names, ReadNames(wanted, kDismissAnnotation));
  ASSIGN_OR_RETURN(const std::set<std::string> done, ReadNames(applied_, kDismissAnnotation));
  for (const std::string& name : names) {
    if (done.contains(name)) continue;
    if (const absl::Status dismissed = dismiss_(name); !dismissed.ok())
      Log(LogLevel::kWarning, kDismissAnnotation, ": ", dismissed.message());
  }
  CopyEntry(wanted, kDismissAnnotation, applied_);
  return absl::OkStatus();
}

absl::Status AnnotationFollower::CheckCordonsAreKnown() const {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  for (const auto& [name, reason] : snapshot->node_cordons)
    RETURN_IF_ERROR(Annotate(snapshot->Named(name).status(), kCordonAnnotation));
  return absl::OkStatus();
}

}  // namespace accelslice
