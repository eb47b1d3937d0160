#include <absl/strings/ascii.h>
#include <onnx/defs/schema.h>
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/ide/actions.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/spelling.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/print/text.h"

namespace onnx_lsp {
namespace {

using onnx::AttributeProto;

/// A fix makes its edits and returns its title, or nothing if it does not apply.
struct Fixing {
  const Snapshot& snapshot;
  const Diagnostic& fault;
  Editor editor;

  [[nodiscard]] const Node& node() const { return *snapshot.index().node_at(fault.part); }
  [[nodiscard]] const AttributeProto& attribute() const {
    return *static_cast<const AttributeProto*>(fault.part.owner);
  }
  [[nodiscard]] std::string change_title() const { return "Change to " + quote(fault.suggestion); }
};

onnx::NodeProto make_node(const std::string& op, const std::string& output, const AttributeProto& attribute) {
  onnx::NodeProto node;
  node.set_op_type(op);
  node.add_output(output);
  *node.add_attribute() = attribute;
  return node;
}

std::string use_suggested_value(Fixing& fix) {
  std::vector<Part> parts{fix.fault.part};
  for (const Related& each : fix.fault.related) parts.push_back(each.part);
  for (const Part& part : parts) {
    fix.editor.replace(part, fix.editor.value(fix.fault.suggestion));
    if (part.role == Role::Output)
      fix.editor.replace({part.owner, Role::Returned, part.index}, fix.editor.value(fix.fault.suggestion));
  }
  return fix.change_title();
}

std::string use_suggested_operator(Fixing& fix) {
  onnx::NodeProto call;
  call.set_domain(fix.node().proto->domain());
  call.set_op_type(fix.fault.suggestion);
  fix.editor.replace(fix.fault.part, fix.editor.operator_of(call));
  return fix.change_title();
}

std::string use_suggested_attribute(Fixing& fix) {
  const std::string& word = fix.fault.suggestion;
  const bool is_display = fix.snapshot.dialect() == Format::Display;
  fix.editor.replace(fix.fault.part, fix.fault.part.role == Role::Name ? word
                                     : is_display                      ? python_repr(word)
                                                                       : text_string(word));
  return fix.change_title();
}

std::string import_domain(Fixing& fix) {
  const std::string& domain = fix.node().proto->domain();
  // A function takes the version that the model has.
  const auto version = imported_version(fix.snapshot.model().proto().opset_import(), domain)
                           .value_or(newest_opset(domain).value_or(1));
  fix.editor.add_opset(*fix.node().scope->opsets, domain, static_cast<int>(version));
  return fmt::format("Import version {} of {}", version,
                     domain.empty() ? "the default domain" : quote(domain));
}

std::string add_attribute(Fixing& fix) {
  const Node& node = fix.node();
  const Value* data = node.inputs.empty() ? nullptr : node.inputs.front();
  const auto shape = data != nullptr ? fix.snapshot.facts(*data).shape : std::nullopt;
  const auto allowed = allowed_values(*node.schema, fix.fault.suggestion);
  AttributeProto added;
  added.set_name(fix.fault.suggestion);
  added.set_type(node.schema->attributes().at(added.name()).type);
  const AttributeSlot slot(added);
  if (element_of(added.type()) == AttributeProto::STRING) {
    slot.add_string(allowed.empty() ? "" : std::string(allowed.front()));
  } else if (element_of(added.type()) == AttributeProto::INT ||
             element_of(added.type()) == AttributeProto::FLOAT) {
    const auto count =
        added.name() == "kernel_shape" && shape ? std::max(std::ssize(*shape) - 2, std::ptrdiff_t{1}) : 1;
    for (int each = 0; each < count; ++each)
      std::ignore = slot.add_number(added.name().starts_with("ax") ? "0" : "1");
  } else {
    return "";
  }
  fix.editor.add_attribute(node, added);
  return "Add the attribute " + quote(added.name());
}

std::string pass_as_input(Fixing& fix) {
  const Node& node = fix.node();
  const auto& inputs = node.schema->inputs();
  const auto position = static_cast<int>(
      std::ranges::find(inputs, fix.fault.suggestion, &onnx::OpSchema::FormalParameter::GetName) -
      inputs.begin());
  AttributeProto value = fix.attribute();
  if (!value.ref_attr_name().empty() ||
      (position < node.proto->input_size() && !node.proto->input(position).empty()))
    return "";
  if (value.name() == "k" && value.type() == AttributeProto::INT) {
    value.set_type(AttributeProto::INTS);
    value.add_ints(value.i());
  }
  value.set_name("value_" + attribute_type_name(value.type()));
  const std::string name = fix.editor.fresh_name(fix.fault.suggestion);
  fix.editor.insert_node(make_node("Constant", name, value), node);
  fix.editor.remove_attribute(node, fix.attribute());
  fix.editor.add_input(node, position, name);
  return fmt::format("Pass {} as an input", quote(fix.attribute().name()));
}

std::string insert_cast(Fixing& fix) {
  if (fix.fault.part.role != Role::Input) return "";
  const std::string& input = fix.node().proto->input(fix.fault.part.index);
  const std::string name = fix.editor.fresh_name(input + "_" + absl::AsciiStrToLower(fix.fault.suggestion));
  AttributeProto to;
  to.set_name("to");
  to.set_type(AttributeProto::INT);
  to.set_i(parse_dtype(fix.fault.suggestion).value_or(0));
  onnx::NodeProto cast = make_node("Cast", name, to);
  cast.add_input(input);
  fix.editor.insert_node(cast, fix.node());
  for (int position = 0; position < fix.node().proto->input_size(); ++position) {
    if (fix.node().proto->input(position) == input && position >= fix.fault.part.index)
      fix.editor.replace({fix.node().proto, Role::Input, position}, fix.editor.value(name));
  }
  return fmt::format("Cast {} to {}", quote(input), fix.fault.suggestion);
}

void redeclare(Fixing& fix, const Value& value) {
  const std::string type = fix.editor.type(fix.snapshot.facts(value));
  for (const auto* declaration : value.declarations) fix.editor.replace({declaration, Role::Type}, type);
  if (value.producer != nullptr)
    fix.editor.replace({value.producer->proto, Role::Type, value.position}, type);
  for (const auto& [scope, position] : value.returns)
    fix.editor.replace({scope->proto(), Role::Type, position}, type);
}

std::string declare_as_inferred(Fixing& fix) {
  const Value* value = fix.snapshot.index().value_of({fix.fault.part.owner, Role::Name});
  if (value == nullptr) return "";
  redeclare(fix, *value);
  return fmt::format("Declare {} as {}", quote(value->name), describe(fix.snapshot.facts(*value)));
}

std::string declare_all_as_inferred(Fixing& fix) {
  const auto& values = fix.snapshot.inference().misdeclared;
  if (values.size() < 2) return "";
  for (const Value* value : values) redeclare(fix, *value);
  return fmt::format("Declare all {} contradicted values as inferred", values.size());
}

std::string sort_nodes(Fixing& fix) {
  const Scope& scope = *fix.node().inputs[fix.fault.part.index]->scope;
  const Text& text = fix.snapshot.text();
  std::vector<TextRange> bare;
  std::vector<TextRange> lines;
  for (const Node* node : scope.nodes) {
    bare.push_back(fix.snapshot.map().locate({node->proto}));
    if (const auto own = fix.editor.own_lines(bare.back())) lines.push_back(*own);
  }
  const auto& places = lines.size() == bare.size() ? lines : bare;
  const std::vector<int> order = topological_order(dependencies(scope));
  for (int place = 0; std::cmp_less(place, order.size()); ++place) {
    if (order[place] != place)
      fix.editor.replace(places[place], std::string(text.slice(places[order[place]])));
  }
  return "Sort the nodes topologically";
}

void remove_unused(const Snapshot& snapshot, const Diagnostic& unused, Editor& editor) {
  if (unused.code == "unused-node") return editor.remove_node(*snapshot.index().node_of(unused.part.owner));
  if (unused.code == "unused-function")
    return editor.remove_function(*snapshot.index().scope_of(unused.part.owner));
  editor.remove_declarations(*snapshot.index().value_of(unused.part));
}

std::string remove_dead_code(Fixing& fix) {
  for (const Diagnostic& each : fix.snapshot.diagnostics()) {
    if (each.code.starts_with("unused-") && each.code != "unused-input")
      remove_unused(fix.snapshot, each, fix.editor);
  }
  return "Remove all that no output depends on";
}

/// A function's inputs are matched by position, so removing one would shift what its calls give.
std::string remove_input(Fixing& fix) {
  const Value& input = *fix.snapshot.index().value_of(fix.fault.part);
  if (input.scope->function != nullptr || !input.uses.empty()) return "";
  remove_unused(fix.snapshot, fix.fault, fix.editor);
  return "Remove the input " + quote(input.name);
}

struct Fix {
  std::string_view code;
  std::string (*make)(Fixing&);
  bool needs_suggestion = false;

  /// It mends the whole model, so it is offered once.
  [[nodiscard]] bool is_whole() const {
    return make == remove_dead_code || make == sort_nodes || make == declare_all_as_inferred;
  }
};

constexpr auto fixes = std::to_array<Fix>({
    {"undefined-value", use_suggested_value, true},
    {"missing-output", use_suggested_value, true},
    {"unknown-operator", use_suggested_operator, true},
    {"unknown-attribute", use_suggested_attribute, true},
    {"attribute-value", use_suggested_attribute, true},
    {"missing-attribute", add_attribute, true},
    {"attribute-is-input", pass_as_input, true},
    {"type-mismatch", insert_cast, true},
    {"domain-not-imported", import_domain},
    {"declared-type", declare_as_inferred},
    {"declared-shape", declare_as_inferred},
    {"fixed-dimension", declare_as_inferred},
    {"declared-type", declare_all_as_inferred},
    {"declared-shape", declare_all_as_inferred},
    {"fixed-dimension", declare_all_as_inferred},
    {"use-before-definition", sort_nodes},
    {"unused-node", remove_dead_code},
    {"unused-initializer", remove_dead_code},
    {"unused-function", remove_dead_code},
    {"unused-input", remove_input},
});

}  // namespace

std::vector<Action> quick_fixes(const Snapshot& snapshot, TextRange range) {
  if (snapshot.is_view()) return {};
  constexpr size_t most_fixes = 20;
  std::vector<Action> actions;
  absl::flat_hash_set<std::string (*)(Fixing&)> offered;
  for (const Diagnostic& fault : snapshot.diagnostics()) {
    for (const Fix& fix : fixes) {
      if (fix.code != fault.code || (fix.needs_suggestion && fault.suggestion.empty())) continue;
      const TextRange place = snapshot.locate(fault);
      if (place.end < range.begin || range.end < place.begin || actions.size() == most_fixes) continue;
      if (fix.is_whole() && !offered.insert(fix.make).second) continue;
      Fixing fixing{snapshot, fault, Editor(snapshot)};
      std::string title = fix.make(fixing);
      if (Edits edits = fixing.editor.finish(); !title.empty() && !edits.empty())
        actions.push_back({std::move(title), std::move(edits), &fault});
    }
  }
  return actions;
}

}  // namespace onnx_lsp
