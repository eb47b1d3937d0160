#pragma once

// ONNX's messages. Those that nearly every file names go by their short names.

#include <onnx/onnx_pb.h>

namespace onnx_lsp {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;
using onnx::TensorProto;

}  // namespace onnx_lsp
