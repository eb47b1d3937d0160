#pragma once

// The diagnostic codes for a model's names, order, functions and versions.

#include "onnx_lsp/model/codes.h"

namespace onnx_lsp::codes {

inline constexpr Code undefined_value{"undefined-value", Severity::Error,
                                      "A node's input names no value that is in scope."};
inline constexpr Code missing_output{"missing-output", Severity::Error,
                                     "Nothing produces one of a graph's outputs."};
inline constexpr Code redefined_value{"redefined-value", Severity::Error,
                                      "Two definitions in one scope have the same name."};
inline constexpr Code shadowed_value{"shadowed-value", Severity::Error,
                                     "A node in a subgraph defines a name that exists outside the subgraph."};
inline constexpr Code outer_output{
    "outer-output", Severity::Error,
    "A subgraph returns an outer value as it is, where ONNX Runtime needs an Identity between."};
inline constexpr Code use_before_definition{"use-before-definition", Severity::Error,
                                            "A node uses a value that a later node produces."};
inline constexpr Code cycle{"cycle", Severity::Error, "A node depends on its own result."};
inline constexpr Code duplicate_node_name{
    "duplicate-node-name", Severity::Error,
    "Two nodes of one graph have the same name, which ONNX Runtime refuses."};
inline constexpr Code missing_type{"missing-type", Severity::Error,
                                   "An input of the main graph has no type."};
inline constexpr Code redefined_function{"redefined-function", Severity::Error,
                                         "Two functions have the same domain, name and overload."};
inline constexpr Code recursive_function{"recursive-function", Severity::Error,
                                         "A function calls itself, directly or through others."};
inline constexpr Code undefined_attribute{
    "undefined-attribute", Severity::Error,
    "A reference such as `@name` names no attribute of a function around it."};
inline constexpr Code ir_version{"ir-version", Severity::Error,
                                 "The IR version is missing, unknown, or too old for what the model uses."};
inline constexpr Code opset_version{"opset-version", Severity::Warning,
                                    "An opset is newer than any that is known."};
inline constexpr Code domain_not_imported{"domain-not-imported", Severity::Error,
                                          "An operator's domain is not in `opset_import`."};
inline constexpr Code unknown_operator{"unknown-operator", Severity::Error,
                                       "A standard domain has no operator of this name."};
inline constexpr Code operator_too_new{"operator-too-new", Severity::Error,
                                       "The operator came with a later opset than the one that is imported."};
inline constexpr Code deprecated_operator{
    "deprecated-operator", Severity::Error,
    "The operator is deprecated at this opset, so ONNX's checker refuses it."};

inline constexpr std::array structure_family{&undefined_value,
                                             &missing_output,
                                             &redefined_value,
                                             &shadowed_value,
                                             &outer_output,
                                             &use_before_definition,
                                             &cycle,
                                             &duplicate_node_name,
                                             &missing_type,
                                             &redefined_function,
                                             &recursive_function,
                                             &undefined_attribute,
                                             &ir_version,
                                             &opset_version,
                                             &domain_not_imported,
                                             &unknown_operator,
                                             &operator_too_new,
                                             &deprecated_operator};

}  // namespace onnx_lsp::codes
