#include "lsp/running/sample_params.h"

#include "lsp/protocol/protocol.h"

namespace onnx_lsp {

RunArguments with_samples(RunArguments arguments, const Json& params) {
  if (params.value("samples", Json()).is_null()) return arguments;
  arguments.request.samples_path = file_of(params["samples"]).string();
  const Json images = params.value("images", Json::object());
  arguments.image_fit = images.value("fit", arguments.image_fit);
  arguments.request.images = {.size = images.value("size", std::vector<std::int64_t>()),
                              .pixel_max = images.value("max", 0.0),
                              .mean = images.value("mean", std::vector<double>()),
                              .deviation = images.value("std", std::vector<double>()),
                              .is_bgr = images.value("bgr", false)};
  return arguments;
}

}  // namespace onnx_lsp
