#pragma once

#include <fmt/format.h>

#include <chrono>

#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {

/// Shows the share of long work that is done on one line of a terminal, and clears that line when it is
/// destroyed.
class ProgressLine {
 public:
  explicit ProgressLine(std::string_view title) : title_(title) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (percentage_ >= 0) std::fputs("\r\x1b[K", stderr);
  }

  void show(double share) {
    const auto percentage = static_cast<int>(100 * share);
    if (percentage == percentage_ || !is_terminal(stderr) ||
        std::chrono::steady_clock::now() < first_showing_)
      return;
    fmt::print(stderr, "\r{}: {}%", title_, percentage_ = percentage);
  }

 private:
  const std::string_view title_;
  const std::chrono::steady_clock::time_point first_showing_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  int percentage_ = -1;
};

}  // namespace onnx_lsp
