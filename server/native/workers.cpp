#include "lsp/workspace/workers.h"

#include <algorithm>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <mutex>
#include <thread>

namespace onnx_lsp {

struct Workers::Queue {
  asio::strand<asio::thread_pool::executor_type> strand;
};

struct Workers::Pool {
  std::function<void()> counted(std::function<void()> task) {
    const std::scoped_lock lock(mutex);
    ++tasks;
    return [this, task = std::move(task)] {
      try {
        task();
      } catch (const std::exception& error) {
        std::fprintf(stderr, "onnx-lsp: internal error: %s\n", error.what());
      }
      const std::scoped_lock done(mutex);
      if (--tasks == 0) idle.notify_all();
    };
  }

  std::mutex mutex;
  std::condition_variable idle;
  int tasks = 0;
  asio::thread_pool threads{std::clamp(std::thread::hardware_concurrency(), 4U, 8U)};
};

Workers::Workers() : pool_(std::make_unique<Pool>()) {}
Workers::~Workers() = default;

Workers::Strand Workers::make_strand() {
  return std::make_shared<Queue>(Queue{asio::make_strand(pool_->threads)});
}

void Workers::post(std::function<void()> task) {
  asio::post(pool_->threads, pool_->counted(std::move(task)));
}

void Workers::post(const Strand& strand, std::function<void()> task) {
  asio::post(strand->strand, pool_->counted(std::move(task)));
}

void Workers::call(const Strand& strand, std::function<void()> task) {
  const auto shared = std::make_shared<std::packaged_task<void()>>(std::move(task));
  std::future<void> done = shared->get_future();
  post(strand, [shared] { (*shared)(); });
  done.get();
}

void Workers::repeat(std::chrono::milliseconds period, std::function<void()> task) {
  auto timer = std::make_shared<asio::steady_timer>(pool_->threads, period);
  timer->async_wait([this, timer, period, task = std::move(task)](std::error_code) {
    task();
    repeat(period, task);
  });
}

void Workers::wait_until_idle(std::chrono::milliseconds at_most) {
  std::unique_lock lock(pool_->mutex);
  pool_->idle.wait_for(lock, at_most, [&] { return pool_->tasks == 0; });
}

bool has_been_set(const std::atomic<bool>& flag) { return flag; }

}  // namespace onnx_lsp
