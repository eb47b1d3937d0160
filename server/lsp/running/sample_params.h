#pragma once

#include "json.h"
#include "requests/arguments.h"

namespace onnx_lsp {

/// Adds what a request's parameters say of samples to the arguments of its runs.
RunArguments with_samples(RunArguments arguments, const Json& params);

}  // namespace onnx_lsp
