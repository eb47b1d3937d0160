#pragma once

// Describes the inputs, outputs and attributes of an operator outside the standard, and makes a schema of
// them.

#include <onnx/defs/schema.h>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

namespace signatures {

/// How many values may stand for one input or output.
enum Count : std::uint8_t { Single, Optional, Variadic };

enum Presence : std::uint8_t { NotRequired, Required };

// These are the types that an attribute may have.
constexpr auto Int = AttributeProto::INT;
constexpr auto Ints = AttributeProto::INTS;
constexpr auto Float = AttributeProto::FLOAT;
constexpr auto Floats = AttributeProto::FLOATS;
constexpr auto String = AttributeProto::STRING;
constexpr auto Strings = AttributeProto::STRINGS;

/// The type of an input or an output that may be any tensor, sequence or optional, whatever the others are.
constexpr std::string_view any_type = "any";

}  // namespace signatures

/// What an operator outside the standard takes and gives. libonnx has the schemas of the standard's
/// operators.
struct OperatorSignature {
  struct Parameter {
    std::string_view name;
    /// The parameter's type: a variable that `types` lists, a dtype such as `int64`, or `any_type`. The
    /// parameters that share a variable must have one dtype, but the values of a variadic parameter may
    /// differ.
    std::string_view type;
    signatures::Count count = signatures::Single;
  };
  struct Attribute {
    std::string_view name;
    AttributeProto::AttributeType type;
    signatures::Presence presence = signatures::NotRequired;
    /// The value that the attribute has where a node does not give it.
    std::optional<AttributeProto> default_value;
  };
  struct TypeVariable {
    std::string_view name;
    /// The dtypes that the variable may stand for, separated by spaces.
    std::string_view dtypes;
  };

  /// One sentence that says what the operator does, for a hover.
  std::string_view summary;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Attribute> attributes;
  std::vector<TypeVariable> types;
  /// Whether a node may have attributes that are not listed.
  bool takes_other_attributes = false;
};

/// Gives the signature of an operator that may have any inputs, outputs and attributes.
OperatorSignature any_signature(std::string_view summary);

/// Makes the schema that a signature describes, which holds from opset 1 of its domain on.
onnx::OpSchema make_schema(std::string_view domain, std::string_view name,
                           const OperatorSignature& signature);
/// Whether the schema was made from a signature, and is not one of the standard.
bool is_runtime_schema(const onnx::OpSchema& schema);

}  // namespace onnx_lsp
