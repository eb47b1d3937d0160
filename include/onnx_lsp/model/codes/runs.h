#pragma once

// The diagnostic codes for what a run has found.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code run_failed{"run-failed", Severity::Error,
                                 "In the last run, ONNX Runtime refused the model or failed at this node."};
inline constexpr Code non_finite{"non-finite", Severity::Warning,
                                 "In the last run, this node was the first to make a NaN or an infinity."};
inline constexpr Code run_difference{"run-difference", Severity::Warning,
                                     "In the last comparison of runs, this value was the first to differ."};

inline constexpr std::array runs_family{&run_failed, &non_finite, &run_difference};

}  // namespace onnx_lsp::codes
