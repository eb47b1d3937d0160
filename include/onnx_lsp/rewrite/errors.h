#pragma once

// Finds the errors of a model before and after a rewrite, and mends those that need no guess.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

std::unique_ptr<const Snapshot> analysed(Model model, const ShouldStop& should_stop);

/// Whether a diagnostic stands in the way of a rewrite. A wrong declared shape does not, since no pass trusts
/// it, and nor does a deprecated operator, which another opset may replace.
bool blocks_rewriting(const Diagnostic& diagnostic);
/// Words a model's first error as a refusal that starts with `lead`. Returns nothing if it has none.
std::optional<Refusal> first_error(const Snapshot& snapshot, std::string_view lead);

/// Analyses a model, after mending the errors that ONNX Runtime overlooks or that have a safe fix. Each mend
/// is counted in `changes`. Throws `Refusal` if an error is left.
std::unique_ptr<const Snapshot> without_errors(Model model, const ShouldStop& should_stop, Changes& changes);

}  // namespace onnx_lsp
