#pragma once

// Times models on one set of inputs, in a default session on one thread.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

class RunTimer {
 public:
  /// `inputs` is a file of tensors.
  RunTimer(const RewriteHost& host, std::string inputs) : host_(host), inputs_(std::move(inputs)) {}

  /// Gives the least time of several runs, which is the one that other programs have disturbed least. Gives
  /// nothing if the model does not run, or the host does not time its runs.
  std::optional<double> seconds_of(const Model& model);

 private:
  const RewriteHost& host_;
  const std::string inputs_;
  /// The time of the first model, from which the number of runs follows.
  std::optional<double> usual_seconds_;
};

}  // namespace onnx_lsp
