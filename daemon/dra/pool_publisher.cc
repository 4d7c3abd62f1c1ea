#include "daemon/dra/pool_publisher.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "daemon/base/log.h"
#include "daemon/dra/resource_pool.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using std::chrono::seconds;

constexpr std::chrono::milliseconds kShortestBackoff{100};
constexpr seconds kLongestBackoffInOutage{5};
constexpr seconds kLongestBackoff{60};
constexpr seconds kPeriodWithoutWatch{10};
// Against a writer that undoes every repair, they slow down to one a second after a burst.
constexpr seconds kRepairCost{1};
constexpr seconds kRepairBurst{10};

// The scheduler tries slices in the order of their names.
std::string NamePrefix(size_t index, absl::string_view node_name) {
  return absl::StrFormat("%03d-accelslice-%s-", index,
                         node_name.substr(0, node_name.find('.')).substr(0, 40));
}

auto FindSlice(const std::map<std::string, ResourceSliceObject>& slices, size_t index,
               const std::string& node_name) {
  return std::ranges::find_if(slices, [&](const auto& entry) {
    return entry.second.pool == node_name &&
           entry.second.name.starts_with(NamePrefix(index, node_name));
  });
}

}  // namespace

PoolPublisher::PoolPublisher(Loop& loop, std::string node_name, size_t backends,
                             const Ledger& ledger, ResourceApi& api, ClusterCache& cache,
                             Problems& problems, std::function<void()> on_features)
    : node_name_(std::move(node_name)),
      backends_(backends),
      ledger_(ledger),
      api_(api),
      cache_(cache),
      problems_(problems),
      on_features_(std::move(on_features)),
      scans_due_(loop.clock().Now() + kLongestWaitForScans),
      task_(loop.Add({.name = "publishing the pool",
                      .may_block = true,
                      .wake_delay = std::chrono::milliseconds(20)},
                     std::bind_front(&PoolPublisher::RunOnce, this))) {
  watched_.Subscribe([this] { task_.Wake(); });
}

void PoolPublisher::SetRegistered(bool registered) {
  const MutexLock lock(mutex_);
  if (std::exchange(registered_, registered) != registered) task_.Wake();
}

void PoolPublisher::Withdraw() {
  const MutexLock lock(mutex_);
  withdrawing_ = true;
  task_.Wake();
}

PoolPublisher::State PoolPublisher::state() const {
  const MutexLock lock(mutex_);
  return state_;
}

TimePoint PoolPublisher::RunOnce(TimePoint now) {
  bool withdrawing = false;
  {
    const MutexLock lock(mutex_);
    withdrawing = withdrawing_;
    if (withdrawing ? state_.withdrawn : !registered_) return kNever;
  }
  if (withdrawing) {
    const auto list = api_.slices().List();
    problems_.Report("DRA: withdrawing the pool", list.ok() ? Delete(list->items) : list.status());
    const MutexLock lock(mutex_);
    state_.withdrawn = true;
    return kNever;
  }
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  if (snapshot->backends.size() < backends_ && now < scans_due_) return scans_due_;
  if (now < held_until_) return held_until_;

  const absl::Status published = Publish(*snapshot, now);
  problems_.Report("DRA: publishing the pool", published);
  {
    const MutexLock lock(mutex_);
    state_.published = published;
    state_.ever_published |= published.ok();
  }
  if (published.ok()) {
    backoff_ = {};
    return watched_.current() ? kNever : now + kPeriodWithoutWatch;
  }
  backoff_ = std::clamp<Duration>(
      2 * backoff_, kShortestBackoff,
      absl::IsUnavailable(published) ? kLongestBackoffInOutage : kLongestBackoff);
  return held_until_ = now + Jittered(backoff_);
}

absl::Status PoolPublisher::Publish(const Snapshot& snapshot, TimePoint now) {
  ASSIGN_OR_RETURN(const DraFeatures features, FindFeatures());
  watched_.Start();
  const Pool pool = MakeResourcePool(snapshot, features);
  if (watched_.current() &&
      IsPublished(pool, watched_.Select([](const std::string&) { return true; })))
    return absl::OkStatus();
  // The watch may lag behind our own writes.
  ASSIGN_OR_RETURN(ObjectList<ResourceSliceObject> list, api_.slices().List());
  if (IsPublished(pool, list.items)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const NodeObject node, Annotate(cache_.GetNode(), "cannot read the node"));
  if (generation_ == 0 && Adopt(pool, list.items, node.uid)) return absl::OkStatus();
  if (published_ == pool) {
    Log(LogLevel::kInfo, "somebody has deleted or changed the node's ResourceSlices");
    repairs_paid_until_ = std::max(repairs_paid_until_, now) + kRepairCost;
    held_until_ = repairs_paid_until_ - kRepairBurst;
  }
  return Write(pool, std::move(list.items), node.uid);
}

absl::StatusOr<DraFeatures> PoolPublisher::FindFeatures() {
  // An API server gets other gates only by a restart.
  const TimePoint outage = watched_.last_outage();
  if (std::exchange(last_outage_, outage) != outage) features_.reset();
  if (features_) return *features_;
  ASSIGN_OR_RETURN(features_, api_.FindFeatures());
  {
    const MutexLock lock(mutex_);
    if (std::exchange(state_.features, features_) == features_) return *features_;
  }
  if (const std::string gates = MissingGates(*features_); !gates.empty())
    Log(LogLevel::kWarning, "DRA offers only whole devices, since the cluster lacks ", gates);
  on_features_();
  return *features_;
}

// Whatever the server or a webhook adds to a slice as we write it is no reason to write it again.
bool PoolPublisher::IsPublished(const Pool& pool, const Slices& slices) const {
  return published_ == pool &&
         std::ranges::equal(slices, stored_, [](const auto& a, const auto& b) {
           return a.first == b.first && a.second.spec_generation == b.second.spec_generation &&
                  a.second.node_uid == b.second.node_uid;
         });
}

bool PoolPublisher::Adopt(const Pool& pool, const Slices& slices, const std::string& node_uid) {
  if (slices.size() != pool.size()) return false;
  const int64_t generation = slices.empty() ? 0 : slices.begin()->second.pool_generation;
  for (size_t i = 0; i < pool.size(); ++i) {
    const auto found = FindSlice(slices, i, node_name_);
    if (found == slices.end()) return false;
    const ResourceSliceObject& slice = found->second;
    if (slice.content != pool[i] || slice.pool_generation != generation ||
        slice.slice_count != std::ssize(pool) || slice.node_uid != node_uid)
      return false;
  }
  published_ = pool;
  stored_ = slices;
  generation_ = generation;
  return true;
}

absl::Status PoolPublisher::Write(const Pool& pool, Slices slices, const std::string& node_uid) {
  published_.reset();
  stored_.clear();
  // The scheduler sees only the highest generation, and uses it once it has all its slices.
  for (const auto& [uid, slice] : slices)
    generation_ = std::max(generation_, slice.pool_generation);
  ++generation_;
  size_t devices = 0;
  for (size_t i = 0; i < pool.size(); ++i) {
    if (!task_.Continue()) return absl::CancelledError("the daemon is stopping");
    ResourceSliceObject slice = {.name = NamePrefix(i, node_name_),
                                 .node_uid = node_uid,
                                 .pool = node_name_,
                                 .pool_generation = generation_,
                                 .slice_count = std::ssize(pool),
                                 .content = pool[i]};
    if (const auto old = FindSlice(slices, i, node_name_); old != slices.end()) {
      slice.name = old->second.name;
      slice.resource_version = old->second.resource_version;
      slices.erase(old);
    }
    ASSIGN_OR_RETURN(const ResourceSliceObject stored, slice.resource_version.empty()
                                                           ? api_.CreateSlice(slice)
                                                           : api_.UpdateSlice(slice));
    if (FeaturesOf(stored.content) != FeaturesOf(pool[i])) {
      features_.reset();
      return absl::FailedPreconditionError(
          "the API server has dropped fields that it kept before; looking for its feature gates "
          "again");
    }
    stored_[stored.uid] = stored;
    devices += pool[i].devices.size();
  }
  RETURN_IF_ERROR(Delete(slices));
  published_ = pool;
  Log(LogLevel::kInfo, "published generation ", generation_, " of the pool: ", devices,
      " devices and partitions in ", pool.size(), " ResourceSlices");
  return absl::OkStatus();
}

absl::Status PoolPublisher::Delete(const Slices& slices) {
  for (const auto& [uid, slice] : slices) {
    const absl::Status deleted = api_.DeleteSlice(slice.name);
    if (!absl::IsNotFound(deleted)) RETURN_IF_ERROR(deleted);
  }
  return absl::OkStatus();
}

}  // namespace accelslice
