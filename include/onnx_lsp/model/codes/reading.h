#pragma once

// The diagnostic codes for a file or a text that cannot be read as a model.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code unreadable{
    "unreadable", Severity::Error,
    "The file holds no model: it is empty, truncated, a Git LFS pointer, a web page, or past a "
    "limit."};
inline constexpr Code not_binary{"not-binary", Severity::Warning,
                                 "A file that is named like a binary holds text, which no runtime reads."};
inline constexpr Code syntax{"syntax", Severity::Error,
                             "A line does not parse, or the text is another tool's dump."};

inline constexpr std::array reading_family{&unreadable, &not_binary, &syntax};

}  // namespace onnx_lsp::codes
