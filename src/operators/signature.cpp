#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <algorithm>
#include <array>

#include "onnx_lsp/operators/signature.h"

namespace onnx_lsp {

namespace {

using onnx::OpSchema;

/// Spells the type of a tensor of this dtype. A whole type, such as `sparse_tensor(float)`, stays as it is.
std::string schema_tensor_type(std::string_view dtype) {
  return dtype.ends_with(')') ? std::string(dtype) : absl::StrCat("tensor(", dtype, ")");
}

/// Spells a parameter's type as libonnx does.
std::string schema_type_text(const OperatorSignature& signature, std::string_view type) {
  const bool is_variable =
      type == signatures::any_type ||
      std::ranges::count(signature.types, type, &OperatorSignature::TypeVariable::name) > 0;
  return is_variable ? std::string(type) : schema_tensor_type(type);
}

void add_type_variables(const OperatorSignature& signature, OpSchema& schema) {
  for (const auto& [name, dtypes] : signature.types) {
    std::vector<std::string> allowed;
    for (const std::string_view dtype : absl::StrSplit(dtypes, ' '))
      allowed.push_back(schema_tensor_type(dtype));
    schema.TypeConstraint(std::string(name), allowed, "");
  }
  const auto takes_any = [](const OperatorSignature::Parameter& each) {
    return each.type == signatures::any_type;
  };
  if (std::ranges::none_of(signature.inputs, takes_any) && std::ranges::none_of(signature.outputs, takes_any))
    return;
  std::vector<std::string> all = OpSchema::all_tensor_types_ir13();
  for (const auto* more : {&OpSchema::all_tensor_sequence_types_ir13(), &OpSchema::all_optional_types_ir13()})
    all.insert(all.end(), more->begin(), more->end());
  schema.TypeConstraint(std::string(signatures::any_type), all, "");
}

}  // namespace

OperatorSignature any_signature(std::string_view summary) {
  using namespace signatures;
  return {.summary = summary,
          .inputs = {{"inputs", any_type, Variadic}},
          .outputs = {{"outputs", any_type, Variadic}},
          .takes_other_attributes = true};
}

OpSchema make_schema(std::string_view domain, std::string_view name, const OperatorSignature& signature) {
  constexpr auto options = std::array{OpSchema::Single, OpSchema::Optional, OpSchema::Variadic};
  const auto is_homogeneous = [](const OperatorSignature::Parameter& each) {
    return each.count != signatures::Variadic && each.type != signatures::any_type;
  };
  const std::string no_description;
  constexpr int least_variadic_count = 0;
  OpSchema schema;
  schema.SetName(std::string(name))
      .SetDomain(std::string(domain))
      .SinceVersion(1)
      .SetDoc(std::string(signature.summary));
  schema.SetSupportLevel(OpSchema::SupportType::EXPERIMENTAL);
  for (int at = 0; const OperatorSignature::Parameter& each : signature.inputs)
    schema.Input(at++, std::string(each.name), no_description, schema_type_text(signature, each.type),
                 options.at(each.count), is_homogeneous(each), least_variadic_count);
  for (int at = 0; const OperatorSignature::Parameter& each : signature.outputs)
    schema.Output(at++, std::string(each.name), no_description, schema_type_text(signature, each.type),
                  options.at(each.count), is_homogeneous(each), least_variadic_count);
  for (const OperatorSignature::Attribute& each : signature.attributes) {
    std::string attribute(each.name);
    schema.Attr(each.default_value ? OpSchema::Attribute(attribute, no_description, *each.default_value)
                                   : OpSchema::Attribute(attribute, no_description, each.type,
                                                         each.presence == signatures::Required));
  }
  if (signature.takes_other_attributes) schema.AllowUncheckedAttributes();
  add_type_variables(signature, schema);
  schema.Finalize();
  return schema;
}

bool is_runtime_schema(const OpSchema& schema) {
  // The standard's preview operators are experimental too.
  return schema.support_level() == OpSchema::SupportType::EXPERIMENTAL &&
         !schema.domain().starts_with("ai.onnx");
}

}  // namespace onnx_lsp
