#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <bitset>
#include <unordered_map>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using FormalParameter = onnx::OpSchema::FormalParameter;

/// Reads a type as a schema names it, such as `seq(tensor(float))` or `map(int64,float)`.
Facts parse_type(std::string_view name) {
  const auto unwrap = [&](std::string_view opening) {
    return absl::ConsumePrefix(&name, opening) && absl::ConsumeSuffix(&name, ")");
  };
  if (unwrap("seq(")) return Facts::container(Kind::Sequence, parse_type(name));
  if (unwrap("optional(")) return Facts::container(Kind::Optional, parse_type(name));
  if (unwrap("map(")) {
    Facts map = Facts::container(Kind::Map, parse_type(name.substr(name.find(',') + 1)));
    map.dtype = parse_dtype(name.substr(0, name.find(','))).value_or(0);
    return map;
  }
  const Kind kind = unwrap("sparse_tensor(") ? Kind::Sparse : Kind::Tensor;
  unwrap("tensor(");
  return {.kind = kind, .dtype = parse_dtype(name).value_or(0)};
}

bool same_type(const Facts& a, const Facts& b) {
  return a.kind == b.kind && a.dtype == b.dtype &&
         (!a.element || !b.element || same_type(*a.element, *b.element));
}

struct Allowed {
  std::bitset<TensorProto::DataType_ARRAYSIZE> tensors;
  std::vector<Facts> all;
};

const Allowed& allowed_by(const FormalParameter& parameter) {
  thread_local std::unordered_map<const FormalParameter*, Allowed> cache;
  const auto [entry, is_new] = cache.try_emplace(&parameter);
  if (!is_new) return entry->second;
  for (const onnx::DataType name : parameter.GetTypes()) {
    const Facts& type = entry->second.all.emplace_back(parse_type(*name));
    if (type.kind == Kind::Tensor) entry->second.tensors.set(type.dtype);
  }
  return entry->second;
}

bool allows(const FormalParameter& parameter, const Facts& facts) {
  const Allowed& allowed = allowed_by(parameter);
  if (facts.kind == Kind::Tensor) return allowed.tensors.test(facts.dtype);
  return std::ranges::any_of(allowed.all, [&](const Facts& type) { return same_type(type, facts); });
}

/// Names a tensor's type by its dtype, such as `FLOAT`, and any other type as the schema spells it.
std::string type_name(std::string_view type) {
  return absl::ConsumePrefix(&type, "tensor(") ? absl::AsciiStrToUpper(absl::StripSuffix(type, ")"))
                                               : std::string(type);
}

std::string allowed_types(const FormalParameter& parameter) {
  std::vector<std::string> names;
  for (const onnx::DataType type : parameter.GetTypes()) names.push_back(type_name(*type));
  std::ranges::sort(names);
  return fmt::format("{}{}", names.size() > 1 ? "one of " : "", fmt::join(names, ", "));
}

/// The first input with a known type that has this type variable.
std::optional<int> binding_input(const NodeFacts& node, const FormalParameter& parameter) {
  for (int position = 0; position < node.input_count() && parameter.GetIsHomogeneous(); ++position) {
    const FormalParameter& other = *parameter_at(node.schema.inputs(), position);
    if (other.GetIsHomogeneous() && other.GetTypeStr() == parameter.GetTypeStr() &&
        node.input(position).has_type())
      return position;
  }
  return std::nullopt;
}

Facts type_alone(const Facts& facts) {
  Facts type{.kind = facts.kind, .dtype = facts.dtype};
  if (facts.element) type.element = std::make_shared<Facts>(type_alone(*facts.element));
  return type;
}

void check_input(const NodeFacts& node, int position) {
  const Facts& facts = node.input(position);
  const FormalParameter& parameter = *parameter_at(node.schema.inputs(), position);
  const auto name = [&](int input) { return quote(node.node.proto->input(input)); };
  if (!allows(parameter, facts)) {
    throw Fault(
        codes::type_mismatch,
        fmt::format("{} is {}, and the input '{}' of {} is {}", name(position), type_name(schema_type(facts)),
                    parameter.GetName(), node.op(), allowed_types(parameter)),
        {position});
  }
  if (const auto first = binding_input(node, parameter); first && !same_type(node.input(*first), facts)) {
    throw Fault(codes::type_mismatch,
                fmt::format("{} is {} and {} is {}; {} needs them to have one type", name(position),
                            type_name(schema_type(facts)), name(*first),
                            type_name(schema_type(node.input(*first))), node.op()),
                {position, *first});
  }
}

}  // namespace

void apply_type_constraints(NodeFacts& node) {
  for (int position = 0; position < node.input_count(); ++position) {
    if (node.input(position).has_type()) check_input(node, position);
  }
  for (int position = 0; position < node.output_count(); ++position) {
    const FormalParameter& parameter = *parameter_at(node.schema.outputs(), position);
    if (parameter.GetTypes().size() == 1) {
      node.outputs[position] = allowed_by(parameter).all.front();
    } else if (const auto input = binding_input(node, parameter)) {
      node.outputs[position] = type_alone(node.input(*input));
    }
  }
}

void check_output_types(const NodeFacts& node) {
  for (int position = 0; position < node.output_count(); ++position) {
    const Facts& facts = node.outputs[position];
    const FormalParameter& parameter = *parameter_at(node.schema.outputs(), position);
    if (!facts.has_type() || node.node.proto->output(position).empty() || allows(parameter, facts)) continue;
    throw Fault(codes::type_mismatch,
                fmt::format("{} cannot give {} at this opset; its output '{}' is {}", node.op(),
                            type_name(schema_type(facts)), parameter.GetName(), allowed_types(parameter)));
  }
}

bool share_type(const onnx::OpSchema& schema, size_t first, size_t second) {
  const FormalParameter* a = parameter_at(schema.inputs(), first);
  const FormalParameter* b = parameter_at(schema.inputs(), second);
  return first == second || (a != nullptr && a->GetIsHomogeneous() && b->GetIsHomogeneous() &&
                             a->GetTypeStr() == b->GetTypeStr());
}

bool fits_input(const onnx::OpSchema& schema, std::span<const Facts* const> before, const Facts& facts) {
  const FormalParameter* parameter = parameter_at(schema.inputs(), before.size());
  if (parameter == nullptr || !facts.has_type()) return true;
  for (size_t position = 0; position < before.size() && parameter->GetIsHomogeneous(); ++position) {
    const bool is_bound = parameter_at(schema.inputs(), position)->GetTypeStr() == parameter->GetTypeStr();
    if (is_bound && before[position] != nullptr && before[position]->has_type() &&
        !same_type(*before[position], facts))
      return false;
  }
  return allows(*parameter, facts);
}

}  // namespace onnx_lsp
