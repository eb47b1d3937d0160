#pragma once

// Gives the files that open sessions the C++ API of ONNX Runtime, once `load_runtime` has loaded it. Only
// the functions of ONNX Runtime 1.21 are there, and `GetTensorData`, whichever version the library has.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "runner/child/session.h"

namespace onnx_lsp {

const Ort::Env& runtime_environment();
/// Makes the options of a session that logs nothing and has a request's providers. Throws `Error` if one of
/// them cannot be used.
Ort::SessionOptions session_options(const RunRequest& request);
/// Gives the level that is called `none`, `basic`, `extended` or `all`. Throws `Error` for any other name.
GraphOptimizationLevel optimization_level(Optimization level);
/// Wraps a tensor as an input of a run. The tensor must outlive the result.
Ort::Value value_of(const TensorProto& tensor);

}  // namespace onnx_lsp
