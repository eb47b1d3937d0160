#pragma once

#include <algorithm>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace onnx_lsp {

/// Runs tasks on a few threads, and knows when none is left.
class Workers {
 public:
  using Strand = asio::strand<asio::thread_pool::executor_type>;

  Strand make_strand() { return asio::make_strand(pool_); }
  void post(std::function<void()> task);
  /// Runs a task after those that were posted to the strand before it.
  void post(const Strand& strand, std::function<void()> task);
  /// Calls `task` every `period` from now on.
  void repeat(std::chrono::milliseconds period, std::function<void()> task);
  void wait_until_idle(std::chrono::milliseconds at_most);

 private:
  std::function<void()> counted(std::function<void()> task);

  std::mutex mutex_;
  std::condition_variable idle_;
  int tasks_ = 0;
  asio::thread_pool pool_{std::clamp(std::thread::hardware_concurrency(), 4U, 8U)};
};

}  // namespace onnx_lsp
