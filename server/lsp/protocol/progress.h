#pragma once

#include <chrono>
#include "lsp/protocol/transport.h"

namespace onnx_lsp {

/// Shows the progress of long work in the client, for as long as this object lives.
class WorkProgress {
 public:
  /// Tells the client that the work has begun. With a null token, the client is told nothing at all.
  WorkProgress(Transport& transport, Json token, const std::string& title);
  WorkProgress(const WorkProgress&) = delete;
  WorkProgress& operator=(const WorkProgress&) = delete;
  ~WorkProgress();

  /// Reports the share of the work that is done, from 0 to 1.
  void report(double share);

 private:
  void send(Json value);

  Transport& transport_;
  Json token_;
  int percentage_ = 0;
};

}  // namespace onnx_lsp
