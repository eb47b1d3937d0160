#pragma once

// Gives the files that open sessions the C++ API of ONNX Runtime, once `load_runtime` has loaded it. Only
// the functions of ONNX Runtime 1.21 are there, and `GetTensorData`, whichever version the library has.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "runner/session.h"

namespace onnx_lsp {

const Ort::Env& runtime_environment();
/// Makes the options of a session that logs nothing and has a request's providers. Throws `Error` if one of
/// them cannot be used.
Ort::SessionOptions session_options(const RunRequest& request);
/// Gives the level that is called `none`, `basic`, `extended` or `all`. Throws `Error` for any other name.
GraphOptimizationLevel optimization_level(Optimization level);
/// Wraps a tensor as an input of a run. The tensor must outlive the result.
Ort::Value value_of(const TensorProto& tensor);

/// Loads a model without running or optimising it, and gives the runtime's reason if it refuses. An
/// initializer without data is filled with zeros. With `off_the_cpu`, a node that only the CPU takes is
/// refused.
std::optional<std::string> refusal_to_load(const std::string& bytes, const RunRequest& request,
                                           bool off_the_cpu);

/// Reads the events that the runtime wrote of some runs. The first run only warms up, and does not count.
Profile read_profile(const fs::path& file, const Index& index);

}  // namespace onnx_lsp
