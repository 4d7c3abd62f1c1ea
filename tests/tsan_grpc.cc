// ThreadSanitizer cannot see into Debian's gRPC. These stand in front of two of its functions and
// state its promise: a batch of operations starts before the completion queue gives back its tag.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#define IN_GRPC(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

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
