#pragma once

// Makes the changes of a rewrite that can be made in part, and leaves out what is found to break the model.

#include "onnx_lsp/rewrite/verify.h"

namespace onnx_lsp {

/// One result of the passes, and what came of checking it.
struct Attempt {
  std::unique_ptr<const Snapshot> result;
  Changes changes;
  Notes notes;
  Check check;
};

/// Simplifies a model, and changes its opset and its precision, as far as the request asks and the result
/// stays right. `verifier` is null if nothing is to be run. Throws `Refusal` if no attempt gives a right
/// result.
Attempt best_attempt(const Snapshot& model, const RewriteRequest& request, const RewriteHost& host,
                     Verifier* verifier);

}  // namespace onnx_lsp
