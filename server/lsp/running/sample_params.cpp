#include "lsp/running/sample_params.h"

#include "lsp/protocol/protocol.h"

namespace onnx_lsp {

RunArguments with_samples(RunArguments arguments, const Json& params) {
  if (params.value("samples", Json()).is_null()) return arguments;
  arguments.request.samples_path = file_of(params["samples"]).string();
  return arguments;
}

}  // namespace onnx_lsp
