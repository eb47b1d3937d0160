#pragma once

// Carries a run between the process that asks for it and the runner. Both are this executable, so the form is
// free to change. Messages travel on the runner's standard input and output, which carry nothing else.

#include <optional>

#include "json.h"
#include "onnx_lsp/runtime/run.h"
#include "onnx_lsp/snapshot/source.h"

namespace onnx_lsp {

/// The one argument that makes the executable a runner.
constexpr const char* runner_argument = "--runner";

/// Gives the bytes of a message: its length, and then its MessagePack.
std::string packed(const Json& message);
/// Takes the first message from some bytes that have come. Returns nothing if it has not all come yet.
std::optional<Json> take_message(std::string& bytes);

Json to_wire(const RunRequest& request);
Json to_wire(const RunResults& results);
/// Spells a model without the weights that it only refers to.
Json to_wire(const Model& model);
RunRequest request_from(const Json& json);
RunResults results_from(const Json& json);
Source source_from(const Json& json);

}  // namespace onnx_lsp
