#pragma once

// The diagnostic codes for what no output needs.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code unused_node{"unused-node", Severity::Hint, "No output depends on the node."};
inline constexpr Code unused_initializer{"unused-initializer", Severity::Hint,
                                         "No output depends on the initializer."};
inline constexpr Code unused_function{"unused-function", Severity::Hint, "No node calls the function."};
inline constexpr Code unused_input{"unused-input", Severity::Hint, "No output depends on the input."};

inline constexpr std::array unused_family{&unused_node, &unused_initializer, &unused_function, &unused_input};

}  // namespace onnx_lsp::codes
