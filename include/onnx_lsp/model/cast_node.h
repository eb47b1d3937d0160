#pragma once

#include <string>

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

inline NodeProto cast_node(const std::string& input, const std::string& output, int dtype) {
  NodeProto cast;
  cast.set_op_type("Cast");
  cast.add_input(input);
  cast.add_output(output);
  AttributeProto& to = *cast.add_attribute();
  to.set_name("to");
  to.set_type(AttributeProto::INT);
  to.set_i(dtype);
  return cast;
}

}  // namespace onnx_lsp
