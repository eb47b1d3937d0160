#pragma once

// Rewrites and joins models for the terminal and for an editor alike, with one runner for all that must be
// run.

#include "onnx_lsp/rewrite/joining/join.h"
#include "onnx_lsp/transform/convert.h"
#include "requests/arguments.h"
#include "runner/process.h"

namespace onnx_lsp {

/// Has a runner make all of the runs, unless the model is not trusted.
RewriteHost host_of(RunnerProcess& runner, const RunRequest& settings, bool is_trusted,
                    const Progress& progress);

/// `binary` is the file that will be written, which gets the fields that only a text's base holds. It is
/// empty if the result is to be a text. Unless `is_trusted`, no node is run. Throws `Refusal`, `Error` or
/// `Cancelled`.
Rewritten rewrite_with_runner(const Model& model, const RewriteRequest& request, const fs::path& binary,
                              bool is_trusted, const Progress& progress);

/// Makes a part of a join, which is named after its file. Throws `Error` if the result would replace a file
/// of the model's.
JoinPart part_of(const Model& model, const fs::path& file, Conversion result);
/// Each connection is `OUTPUT=INPUT`, and each setting `NAME=VALUE`.
Rewritten join_with_runner(std::vector<JoinPart> parts, const Strings& connections, const Strings& settings,
                           const RewriteArguments& result, bool is_trusted, const Progress& progress);

}  // namespace onnx_lsp
