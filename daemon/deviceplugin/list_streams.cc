#include "daemon/deviceplugin/list_streams.h"

#include <utility>

namespace accelslice {

ListStreams::ListStreams(Service& service, std::unique_ptr<grpc::ServerCompletionQueue> queue,
                         ResourceOf resource_of, std::function<void()> on_change)
    : service_(service),
      queue_(std::move(queue)),
      resource_of_(std::move(resource_of)),
      on_change_(std::move(on_change)) {}

void ListStreams::Start() {
  const MutexLock lock(mutex_);
  AwaitStream();
  thread_ = std::thread([this] {
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
      const Event event = *static_cast<Event*>(tag);
      (this->*event.handle)(*event.stream, ok);
    }
  });
}

void ListStreams::Stop() {
  {
    const MutexLock lock(mutex_);
    stopped_ = true;
  }
  queue_->Shutdown();
  thread_.join();
  const MutexLock lock(mutex_);
  streams_.clear();
}

void ListStreams::Publish(const std::string& resource, const std::string& listing) {
  const grpc::Slice bytes(listing);
  const MutexLock lock(mutex_);
  listings_[resource] = grpc::ByteBuffer(&bytes, 1);
  for (Stream& stream : streams_) {
    if (stream.resource == resource) Send(stream);
  }
}

void ListStreams::Resend() {
  const MutexLock lock(mutex_);
  Stream* shortest = nullptr;
  size_t least = SIZE_MAX;
  for (Stream& stream : streams_) {
    const auto listing = listings_.find(stream.resource);
    if (listing == listings_.end() || listing->second.Length() >= least) continue;
    shortest = &stream;
    least = listing->second.Length();
  }
  if (shortest != nullptr) Send(*shortest);
}

StreamCount ListStreams::Count(const std::string& resource) const {
  const MutexLock lock(mutex_);
  const auto found = counts_.find(resource);
  return found == counts_.end() ? StreamCount() : found->second;
}

void ListStreams::AwaitStream() {
  if (stopped_) return;
  Stream& stream = streams_.emplace_back();
  stream.context.AsyncNotifyWhenDone(&stream.ended);
  service_.RequestListAndWatch(&stream.context, &stream.request, &stream.writer, queue_.get(),
                               queue_.get(), &stream.opened);
}

void ListStreams::OnOpened(Stream& stream, bool ok) {
  if (!ok) return;  // The server is shutting down.
  {
    const MutexLock lock(mutex_);
    AwaitStream();
    stream.resource = resource_of_(stream.context);
    ++counts_[stream.resource].live;
    ++counts_[stream.resource].ever_opened;
    Send(stream);
  }
  on_change_();
}

void ListStreams::OnWritten(Stream& stream, bool ok) {
  const MutexLock lock(mutex_);
  stream.writing = false;
  if (ok && stream.outdated) Send(stream);
  EraseIfOver(stream);
}

void ListStreams::OnEnded(Stream& stream, bool /*ok*/) {
  {
    const MutexLock lock(mutex_);
    if (stream.resource.empty()) return;  // It never opened.
    --counts_[std::exchange(stream.resource, "")].live;
    EraseIfOver(stream);
  }
  on_change_();
}

void ListStreams::Send(Stream& stream) {
  const auto listing = listings_.find(stream.resource);
  if (stopped_ || listing == listings_.end()) return;
  // A stream takes one write at a time, and only the newest list matters.
  stream.outdated = stream.writing;
  if (std::exchange(stream.writing, true)) return;
  stream.writer.Write(listing->second, &stream.written);
}

void ListStreams::EraseIfOver(const Stream& stream) {
  if (!stream.resource.empty() || stream.writing) return;
  streams_.remove_if([&](const Stream& other) { return &other == &stream; });
}

}  // namespace accelslice
