#pragma once

// Each host has its own workers: a few threads in the executable, and in a browser the one thread that also
// reads the messages.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

namespace onnx_lsp {

/// Runs tasks beside the reading of messages, and knows when none is left.
class Workers {
 public:
  struct Queue;
  /// The tasks of one strand run one at a time, in the order in which they were posted.
  using Strand = std::shared_ptr<Queue>;

  Workers();
  ~Workers();

  Strand make_strand();
  void post(std::function<void()> task);
  void post(const Strand& strand, std::function<void()> task);
  /// Runs a task on a strand, waits for it, and throws what it throws.
  void call(const Strand& strand, std::function<void()> task);
  /// Calls `task` every `period` from now on.
  void repeat(std::chrono::milliseconds period, std::function<void()> task);
  void wait_until_idle(std::chrono::milliseconds at_most);

 private:
  struct Pool;
  const std::unique_ptr<Pool> pool_;
};

/// Reads a flag that a message may set while a task runs, such as that of a cancellation. Where there is one
/// thread, this is when such messages are read, so the caller must hold no lock.
bool has_been_set(const std::atomic<bool>& flag);

}  // namespace onnx_lsp
