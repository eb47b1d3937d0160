#pragma once

// The diagnostic codes for the data of tensors, and the files that hold it.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code tensor_data{"tensor-data", Severity::Error, "A tensor's data does not fit its shape."};
inline constexpr Code external_data{
    "external-data", Severity::Warning,
    "A weight's file is missing, has the wrong length, or is outside the model's folder."};
inline constexpr Code base_changed{
    "base-changed", Severity::Warning,
    "The binary that the text was made from has changed, so a save will be refused."};

inline constexpr std::array data_family{&tensor_data, &external_data, &base_changed};

}  // namespace onnx_lsp::codes
