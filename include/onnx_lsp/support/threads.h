#pragma once

// The engine's one way to a thread. A host that has no threads does the work in turn.

#include <absl/functional/function_ref.h>

#include <future>
#include <thread>

namespace onnx_lsp {

/// Does two pieces of work that share nothing that they change. If `is_worth_a_thread`, the second may be
/// done on another thread. It returns or throws only once neither is running.
inline void run_both(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second,
                     bool is_worth_a_thread) {
  const bool has_threads = std::thread::hardware_concurrency() > 1;
  auto other =
      std::async(is_worth_a_thread && has_threads ? std::launch::async : std::launch::deferred, second);
  first();
  other.get();
}

}  // namespace onnx_lsp
