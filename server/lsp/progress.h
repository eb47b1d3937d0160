#pragma once

#include <chrono>
#include "lsp/transport.h"

namespace onnx_lsp {

/// Tells the client of long work, for as long as it lives.
class WorkProgress {
 public:
  /// With a null token, it tells nothing.
  WorkProgress(Transport& transport, Json token, const std::string& title);
  WorkProgress(const WorkProgress&) = delete;
  WorkProgress& operator=(const WorkProgress&) = delete;
  ~WorkProgress();

  /// From 0 to 1.
  void report(double share);

 private:
  void send(Json value);

  Transport& transport_;
  Json token_;
  int percentage_ = 0;
};

}  // namespace onnx_lsp
