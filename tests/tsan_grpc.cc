// ThreadSanitizer cannot see into Debian's gRPC. These stand in front of some of its functions, and
// state the order that each guarantees.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <grpc/support/sync.h>
#include <grpcpp/server.h>
#include <grpcpp/support/server_callback.h>
#include <sanitizer/tsan_interface.h>

#define IN_GRPC(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

// A batch of operations starts before the completion queue gives back its tag.

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static const auto start = IN_GRPC(grpc_call_start_batch);
  if (tag != nullptr) __tsan_release(tag);
  return start(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static const auto next = IN_GRPC(grpc_completion_queue_next);
  const grpc_event event = next(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}

// A reactor's OnCancel and OnDone reach the executor's threads through a queue with this lock.

void gpr_mu_lock(gpr_mu* mu) {
  static const auto lock = IN_GRPC(gpr_mu_lock);
  lock(mu);
  __tsan_acquire(mu);
}

void gpr_mu_unlock(gpr_mu* mu) {
  static const auto unlock = IN_GRPC(gpr_mu_unlock);
  __tsan_release(mu);
  unlock(mu);
}

int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  static const auto wait = IN_GRPC(gpr_cv_wait);
  __tsan_release(mu);
  const int timed_out = wait(cv, mu, abs_deadline);
  __tsan_acquire(mu);
  return timed_out;
}

// Each of the two is scheduled when a count reaches zero, which may happen inside the library.

namespace grpc::internal {

void ServerCallbackCall::CallOnCancel(ServerReactor* reactor) {
  static const auto schedule =
      reinterpret_cast<void (*)(ServerCallbackCall*, ServerReactor*)>(dlsym(
          RTLD_NEXT, "_ZN4grpc8internal18ServerCallbackCall12CallOnCancelEPNS0_13ServerReactorE"));
  __tsan_acquire(&on_cancel_conditions_remaining_);
  schedule(this, reactor);
}

void ServerCallbackCall::ScheduleOnDone(bool inline_ondone) {
  static const auto schedule = reinterpret_cast<void (*)(ServerCallbackCall*, bool)>(
      dlsym(RTLD_NEXT, "_ZN4grpc8internal18ServerCallbackCall14ScheduleOnDoneEb"));
  __tsan_acquire(&callbacks_outstanding_);
  schedule(this, inline_ondone);
}

}  // namespace grpc::internal

// A server's shutdown waits for the OnDone of all its reactors.

namespace grpc {

void Server::UnrefWithPossibleNotify() {
  static const auto unref = reinterpret_cast<void (*)(Server*)>(
      dlsym(RTLD_NEXT, "_ZN4grpc6Server23UnrefWithPossibleNotifyEv"));
  __tsan_release(&shutdown_refs_outstanding_);
  unref(this);
}

void Server::UnrefAndWaitLocked() {
  static const auto wait = reinterpret_cast<void (*)(Server*)>(
      dlsym(RTLD_NEXT, "_ZN4grpc6Server18UnrefAndWaitLockedEv"));
  wait(this);
  __tsan_acquire(&shutdown_refs_outstanding_);
}

}  // namespace grpc
