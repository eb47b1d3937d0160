#include <absl/strings/ascii.h>
#include <deque>

#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/snapshot/declared.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// All that the records of one file point into.
struct OperatorDeclarations {
  explicit OperatorDeclarations(Source source) : snapshot(std::move(source)) {}

  const Snapshot snapshot;
  std::deque<std::string> dtypes;
};

const onnx::TypeProto& declared_type(const Value* value) {
  return value != nullptr && !value->declarations.empty() ? value->declarations.front()->type()
                                                          : onnx::TypeProto::default_instance();
}

/// The body tests an optional input with OptionalHasElement, as the standard's own functions may.
bool is_tested_for_presence(const Value* input) {
  return input != nullptr && std::ranges::any_of(input->uses, [](const Use& use) {
           return use.node->proto->op_type() == "OptionalHasElement";
         });
}

/// Gives the type that the body takes an attribute as. If it never refers to the attribute, any type will do.
AttributeProto::AttributeType type_in_body(const Scope& scope, const std::string& name) {
  for (const Node* node : scope.nodes) {
    for (const AttributeProto& each : node->proto->attribute()) {
      if (each.ref_attr_name() == name) return each.type();
    }
    for (const Scope* body : node->bodies) {
      if (const auto type = type_in_body(*body, name); type != AttributeProto::UNDEFINED) return type;
    }
  }
  return AttributeProto::UNDEFINED;
}

OperatorSignature signature_of(const Scope& scope, OperatorDeclarations& declarations) {
  using namespace signatures;
  const FunctionProto& function = *scope.function;
  OperatorSignature signature{.summary = function.doc_string()};
  const auto type_of = [&](const Value* value) -> std::string_view {
    const int dtype = declared_type(value).tensor_type().elem_type();
    return dtype == 0 ? any_type : declarations.dtypes.emplace_back(absl::AsciiStrToLower(dtype_name(dtype)));
  };
  for (int at = 0; at < function.input_size(); ++at)
    signature.inputs.push_back({function.input(at), type_of(scope.inputs[at]),
                                is_tested_for_presence(scope.inputs[at]) ? Optional : Single});
  for (int at = 0; at < function.output_size(); ++at)
    signature.outputs.push_back({function.output(at), any_type, at == 0 ? Single : Optional});
  for (const std::string& name : function.attribute())
    signature.attributes.push_back({name, type_in_body(scope, name), Required});
  for (const AttributeProto& each : function.attribute_proto())
    signature.attributes.push_back({each.name(), each.type(), NotRequired, each});
  return signature;
}

/// Holds a node's inputs to the shapes that the function declares, and gives what each name there stands for.
absl::flat_hash_map<std::string, Dim> match_inputs(const NodeFacts& node, const Scope& function) {
  absl::flat_hash_map<std::string, Dim> sizes;
  absl::flat_hash_map<std::string, int> first_inputs;
  for (int input = 0; std::cmp_less(input, function.inputs.size()); ++input) {
    const auto& type = declared_type(function.inputs[input]).tensor_type();
    if (!node.has(input) || !type.has_shape()) continue;
    const Dims shape = node.shape(input, type.shape().dim_size(), type.shape().dim_size());
    for (int axis = 0; axis < type.shape().dim_size(); ++axis) {
      const auto& declared = type.shape().dim(axis);
      if (declared.has_dim_value() &&
          shape[axis].integer().value_or(declared.dim_value()) != declared.dim_value())
        node.fail({input}, "{} is declared to take {} on axis {} of {}", node.op(), declared.dim_value(),
                  axis, node.mention(input));
      if (!declared.has_dim_param()) continue;
      const std::string& name = declared.dim_param();
      const auto [size, is_new] = sizes.try_emplace(name, shape[axis]);
      const int first = first_inputs.try_emplace(name, input).first->second;
      if (!is_new)
        size->second = node.agree(size->second, shape[axis], first, input, "the size " + quote(name));
    }
  }
  return sizes;
}

void apply_declaration(NodeFacts& node, const Index& index, const Scope& function) {
  const auto sizes = match_inputs(node, function);
  infer_by_function(node, index, function);
  for (int output = 0; output < node.output_count(); ++output) {
    const std::string& name = function.function->output(output);
    for (const auto& each : function.function->value_info()) {
      if (each.name() != name) continue;
      fill_unknowns(node.outputs[output], facts_of(each.type(), [&](const std::string& size) {
                      return sizes.contains(size) ? sizes.at(size) : Dim();
                    }));
    }
  }
}

/// Says why a function cannot stand for an operator, or gives an empty text.
std::string objection_to_declaration(const FunctionProto& function) {
  if (canonical_domain(function.domain()).empty() || newest_opset(function.domain()))
    return "an operator of a project needs a domain of its own, as in <domain: \"com.example\">";
  std::vector<std::string> names{function.name()};
  for (const auto* list : {&function.input(), &function.output(), &function.attribute()})
    names.insert(names.end(), list->begin(), list->end());
  for (const AttributeProto& each : function.attribute_proto()) names.push_back(each.name());
  const auto odd = std::ranges::find_if_not(names, is_identifier);
  return odd != names.end() ? quote(*odd) + " is not a name of letters, digits and underscores" : "";
}

}  // namespace

Operators declared_operators(const fs::path& file) {
  const auto declarations = std::make_shared<OperatorDeclarations>(read_source(file));
  const Snapshot& snapshot = declarations->snapshot;
  if (snapshot.source().format != Format::Text) throw Error("it is not ONNX text");
  const auto refuse = [&](TextRange place, const std::string& reason) {
    throw Error("line {}: {}", snapshot.text().line_of(place.begin) + 1, reason);
  };
  for (const Diagnostic& each : snapshot.diagnostics()) {
    // A result may have a declared type in the place of a node that makes it.
    if (each.severity == Severity::Error && each.code != codes::missing_output)
      refuse(snapshot.locate(each), each.message);
  }
  Operators records;
  for (const Scope& scope : snapshot.index().scopes()) {
    if (scope.function == nullptr) continue;
    const TextRange name = snapshot.locate(Part{scope.function, Role::Name});
    if (const std::string objection = objection_to_declaration(*scope.function); !objection.empty())
      refuse(name, objection);
    const Position place = snapshot.text().position(name.begin);
    records.push_back(
        {.names = scope.function->name(),
         .domain = scope.function->domain(),
         .signature = signature_of(scope, *declarations),
         .shape = [declarations, &scope](
                      NodeFacts& node) { apply_declaration(node, declarations->snapshot.index(), scope); },
         .macs = uncounted_macs,
         .declared_at = DeclaredAt{file, place.line, place.column}});
  }
  return records;
}

}  // namespace onnx_lsp
