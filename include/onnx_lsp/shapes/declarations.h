#pragma once

#include <optional>

#include "onnx_lsp/shapes/symbols.h"

namespace onnx_lsp {

/// Compares what a declaration says of a value with what follows from the inputs. Returns the fault, if the
/// two contradict each other. Where a fixed size is declared for a dynamic one, `cause` gets a text that is
/// the same for each declaration of that size.
std::optional<Diagnostic> check_declaration(const Value& value, const onnx::ValueInfoProto& declaration,
                                            const Facts& declared, const Facts& inferred,
                                            const Symbols& symbols, std::string& cause);

}  // namespace onnx_lsp
