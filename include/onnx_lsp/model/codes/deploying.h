#pragma once

// The diagnostic codes for a project's settings, its rules, its target and its weights.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code project_settings{
    "project-settings", Severity::Warning,
    "The project's file of settings, or one that has its operators or its rules, cannot be used."};
inline constexpr Code project_rule{"project-rule", Severity::Warning,
                                   "Some nodes match one of the project's rules."};
inline constexpr Code invalid_rule{"invalid-rule", Severity::Error,
                                   "A rule in a file of rules cannot be read."};
inline constexpr Code target_version{
    "target-version", Severity::Error,
    "The target runtime does not take the model's IR version, or one of its opsets."};
inline constexpr Code target_operator{"target-operator", Severity::Error,
                                      "The target runtime does not know the operator."};
inline constexpr Code target_kernel{
    "target-kernel", Severity::Error,
    "The target runtime has no kernel for the operator with these dtypes at this opset."};
inline constexpr Code target_limit{
    "target-limit", Severity::Error,
    "The target runtime refuses the node for a reason of its own, which the message quotes."};
inline constexpr Code cpu_fallback{
    "cpu-fallback", Severity::Warning,
    "The target, or each of the chosen execution providers, leaves the node to the CPU."};
inline constexpr Code unfused_quantization{
    "unfused-quantization", Severity::Info,
    "ONNX Runtime on a CPU does not fuse a quantised layer or pair into an integer kernel."};
inline constexpr Code weight_not_finite{
    "weight-not-finite", Severity::Error,
    "A weight holds a NaN or an infinity. An infinity that may be a mask or a bound is only a note."};
inline constexpr Code zero_scale{"zero-scale", Severity::Error, "The scale of a quantisation holds a zero."};
inline constexpr Code float16_overflow{"float16-overflow", Severity::Warning,
                                       "A weight holds a number that float16 would turn into an infinity."};
inline constexpr Code float16_underflow{"float16-underflow", Severity::Warning,
                                        "A constant is so small that float16 would turn it into zero."};
inline constexpr Code duplicate_weight{"duplicate-weight", Severity::Warning,
                                       "A large weight holds the same data as another."};

inline constexpr std::array deploying_family{
    &project_settings, &project_rule,     &invalid_rule,      &target_version,       &target_operator,
    &target_kernel,    &target_limit,     &cpu_fallback,      &unfused_quantization, &weight_not_finite,
    &zero_scale,       &float16_overflow, &float16_underflow, &duplicate_weight};

}  // namespace onnx_lsp::codes
