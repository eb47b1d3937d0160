#include "lsp/workspace/workers.h"

#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <cstdio>

namespace onnx_lsp {

std::function<void()> Workers::counted(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  ++tasks_;
  return [this, task = std::move(task)] {
    try {
      task();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "onnx-lsp: internal error: %s\n", error.what());
    }
    const std::scoped_lock done(mutex_);
    if (--tasks_ == 0) idle_.notify_all();
  };
}

void Workers::post(std::function<void()> task) { asio::post(pool_, counted(std::move(task))); }

void Workers::post(const Strand& strand, std::function<void()> task) {
  asio::post(strand, counted(std::move(task)));
}

void Workers::repeat(std::chrono::milliseconds period, std::function<void()> task) {
  auto timer = std::make_shared<asio::steady_timer>(pool_, period);
  timer->async_wait([this, timer, period, task = std::move(task)](std::error_code) {
    task();
    repeat(period, task);
  });
}

void Workers::wait_until_idle(std::chrono::milliseconds at_most) {
  std::unique_lock lock(mutex_);
  idle_.wait_for(lock, at_most, [&] { return tasks_ == 0; });
}

}  // namespace onnx_lsp
