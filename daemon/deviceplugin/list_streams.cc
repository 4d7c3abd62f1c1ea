#include "daemon/deviceplugin/list_streams.h"

#include <utility>

namespace accelslice {

// The owner's mutex guards its state.
class ListStreams::Stream : public grpc::ServerWriteReactor<Response> {
 public:
  Stream(ListStreams& owner, Resource& resource) : owner_(owner), resource_(resource) {}

  // A stream takes one write at a time, and only the newest list matters.
  void Send() {
    outdated_ = writing_ != nullptr;
    if (outdated_ || resource_.list == nullptr) return;
    writing_ = resource_.list;
    StartWrite(writing_.get());
  }

 private:
  void OnWriteDone(bool ok) override {
    const MutexLock lock(owner_.mutex_);
    writing_ = nullptr;
    if (ok && outdated_ && resource_.streams.contains(this)) Send();
  }

  // The daemon never ends a stream itself, so each one comes here.
  void OnCancel() override {
    {
      const MutexLock lock(owner_.mutex_);
      resource_.streams.erase(this);
    }
    owner_.on_change_();
    Finish(grpc::Status::CANCELLED);
  }

  void OnDone() override {
    const MutexLock lock(owner_.mutex_);
    delete this;
  }

  ListStreams& owner_;
  Resource& resource_;
  std::shared_ptr<const Response> writing_;
  bool outdated_ = false;
};

grpc::ServerWriteReactor<ListStreams::Response>* ListStreams::Open(const std::string& resource) {
  Stream* stream = nullptr;
  {
    const MutexLock lock(mutex_);
    Resource& known = resources_[resource];
    stream = new Stream(*this, known);
    known.streams.insert(stream);
    ++known.ever_opened;
    stream->Send();
  }
  on_change_();
  return stream;
}

void ListStreams::Publish(const std::string& resource, Response response) {
  const MutexLock lock(mutex_);
  Resource& known = resources_[resource];
  known.list = std::make_shared<Response>(std::move(response));
  for (Stream* stream : known.streams) stream->Send();
}

void ListStreams::Resend() {
  const MutexLock lock(mutex_);
  const Resource* shortest = nullptr;
  for (const auto& [name, resource] : resources_) {
    if (resource.list == nullptr || resource.streams.empty()) continue;
    if (shortest == nullptr || resource.list->devices_size() < shortest->list->devices_size()) {
      shortest = &resource;
    }
  }
  if (shortest != nullptr) (*shortest->streams.begin())->Send();
}

StreamCount ListStreams::Count(const std::string& resource) const {
  const MutexLock lock(mutex_);
  const auto known = resources_.find(resource);
  if (known == resources_.end()) return {};
  return {static_cast<int>(known->second.streams.size()), known->second.ever_opened};
}

}  // namespace accelslice
