#pragma once

// Writes the numbers of a replacement as attributes and constants, in the dtypes that their places need.

#include "onnx_lsp/rules/datum.h"

namespace onnx_lsp {

/// Ends the writing of a replacement that cannot stand at this match.
struct Unwritable {
  std::string reason;
};

/// Whether one of the numbers is a formula of sizes, or is unknown.
bool has_formula(const Datum& datum);
/// Chooses the dtype for the numbers at one position of a node's inputs. `usual` is the one to take where
/// the schema and the other inputs leave the choice open. The schema is null for a custom operator.
int dtype_for(const onnx::OpSchema* schema, std::span<const Datum> inputs, size_t position, int usual);

// These throw `Unwritable` if the type cannot hold the datum.

TensorProto constant_of(const Datum& datum, int dtype);
/// An attribute of an undefined type gets that of its datum. One that is a tensor has the dtype `usual`.
AttributeProto attribute_of(const std::string& name, const Datum& datum, AttributeProto::AttributeType type,
                            int usual);

}  // namespace onnx_lsp
