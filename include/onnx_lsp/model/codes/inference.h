#pragma once

// The diagnostic codes for a node's signature, types and shapes.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code input_count{"input-count", Severity::Error,
                                  "A node has too many or too few inputs, or leaves out a required one."};
inline constexpr Code output_count{"output-count", Severity::Error,
                                   "A node has too many or too few outputs, or leaves out a required one."};
inline constexpr Code missing_attribute{"missing-attribute", Severity::Error,
                                        "A node lacks an attribute that its operator requires."};
inline constexpr Code unknown_attribute{"unknown-attribute", Severity::Error,
                                        "The operator has no attribute of this name at this opset."};
inline constexpr Code attribute_is_input{
    "attribute-is-input", Severity::Error,
    "The attribute has become an input, as `axes`, `split` and `pads` did."};
inline constexpr Code duplicate_attribute{"duplicate-attribute", Severity::Error,
                                          "A node has two attributes of the same name."};
inline constexpr Code attribute_type{
    "attribute-type", Severity::Error,
    "An attribute has the wrong type, such as a float where an int belongs."};
inline constexpr Code attribute_value{"attribute-value", Severity::Error,
                                      "An attribute has a value that its operator does not allow."};
inline constexpr Code type_mismatch{
    "type-mismatch", Severity::Error,
    "An input has a type that its operator does not take, or differs from one that it must match."};
inline constexpr Code shape_mismatch{"shape-mismatch", Severity::Error,
                                     "The shapes of a node's inputs fit at no input size."};
inline constexpr Code rank_mismatch{"rank-mismatch", Severity::Error,
                                    "An input has a rank that its operator does not take."};
inline constexpr Code axis_range{"axis-range", Severity::Error, "An axis is out of range for its tensor."};
inline constexpr Code subgraph_signature{
    "subgraph-signature", Severity::Error,
    "A subgraph has the wrong number of inputs or outputs for its node."};
inline constexpr Code branch_mismatch{"branch-mismatch", Severity::Error,
                                      "The two branches of an If give different types."};
inline constexpr Code inference{"inference", Severity::Error,
                                "ONNX's own inference rejects the node, and the message is in its words."};
inline constexpr Code declared_type{"declared-type", Severity::Error,
                                    "A declared type contradicts the type that is inferred."};
inline constexpr Code declared_shape{"declared-shape", Severity::Error,
                                     "A declared shape contradicts the shape that is inferred."};
inline constexpr Code fixed_dimension{"fixed-dimension", Severity::Warning,
                                      "A size is declared as a number where the model is dynamic."};
inline constexpr Code pinned_dimension{
    "pinned-dimension", Severity::Warning,
    "A node runs at only one size of a dynamic input, as when an exporter bakes in the batch size."};
inline constexpr Code swallowed_batch{
    "swallowed-batch", Severity::Warning,
    "A node runs at any batch size, but keeps the samples apart only at batch 1."};

inline constexpr std::array inference_family{
    &input_count,         &output_count,   &missing_attribute,  &unknown_attribute, &attribute_is_input,
    &duplicate_attribute, &attribute_type, &attribute_value,    &type_mismatch,     &shape_mismatch,
    &rank_mismatch,       &axis_range,     &subgraph_signature, &branch_mismatch,   &inference,
    &declared_type,       &declared_shape, &fixed_dimension,    &pinned_dimension,  &swallowed_batch};

}  // namespace onnx_lsp::codes
