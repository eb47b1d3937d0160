#include "onnx_lsp/ide/edit/completion.h"
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <onnx/defs/schema.h>
#include <set>
#include "onnx_lsp/ide/edit/edits.h"
#include "onnx_lsp/ide/edit/typing.h"
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using onnx::OpSchema;
using ItemKind = Completion::Kind;

constexpr size_t most_values = 100;

std::string snippet_text(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"$", "\\$"}, {"}", "\\}"}});
}

class Completer {
 public:
  Completer(const Snapshot& snapshot, TextOffset cursor)
      : snapshot_(snapshot),
        editor_(snapshot),
        typing_(typing_at(snapshot, cursor)),
        is_display_(snapshot.dialect() == Format::Display) {}

  Completions run() {
    using enum Typing::Place;
    found_.word = typing_.word;
    if (typing_.place == Type) types();
    if (typing_.place == Dimension) dimensions();
    if (typing_.place == Output) outputs();
    if (typing_.place == Operator) operators();
    if (typing_.place == Input) values();
    if (typing_.place == AttributeName) attribute_names();
    if (typing_.place == AttributeValue && !typing_.attributes.empty())
      attribute_values(typing_.attributes.back());
    return std::move(found_);
  }

 private:
  Completion& add(ItemKind kind, std::string_view label, std::string text, std::string detail = "") {
    return found_.items.emplace_back(Completion{kind, printable(label), std::move(detail), std::move(text)});
  }

  void types() {
    for (int dtype = 1; dtype <= TensorProto::DataType_MAX; ++dtype) {
      const std::string name = is_display_ ? dtype_name(dtype) : absl::AsciiStrToLower(dtype_name(dtype));
      add(ItemKind::Type, name, name);
    }
    for (const std::string name : {"seq", "optional", "map", "sparse_tensor"}) {
      if (!is_display_) add(ItemKind::Type, name, name).snippet = name + "($1)";
    }
  }

  void dimensions() {
    for (const std::string& name : snapshot_.inference().symbols) {
      if (name != typing_.prefix) add(ItemKind::Dimension, name, is_display_ ? name : text_name(name));
    }
  }

  /// Offers the graph's outputs that nothing produces yet.
  void outputs() {
    const Scope& scope = *typing_.scope;
    for (int position = 0; std::cmp_less(position, scope.outputs.size()); ++position) {
      const std::string& name = scope.output_name(position);
      if (scope.outputs[position] == nullptr)
        add(ItemKind::Value, name, editor_.value(name), "an output that nothing produces");
    }
  }

  [[nodiscard]] std::string attribute_snippet(const std::string& name, AttributeType type, int& stop) const {
    const std::string start = snippet_text(name) + (is_display_ ? "=" : " = ");
    if (type == AttributeProto::GRAPH && !is_display_) {
      stop += 3;
      return fmt::format("{}{} (${}) => (${}) {{ ${} \\}}", start, name, stop - 2, stop - 1, stop);
    }
    if (type == AttributeProto::STRING)
      return fmt::format("{0}{1}${2}{1}", start, is_display_ ? '\'' : '"', ++stop);
    return type != element_of(type) ? fmt::format("{}[${}]", start, ++stop)
                                    : fmt::format("{}${}", start, ++stop);
  }

  Completion& add_call(ItemKind kind, const NodeProto& call,
                       const std::map<std::string, AttributeType>& required) {
    const std::string name = editor_.operator_of(call);
    Completion& item = add(kind, operator_name(call), name);
    // A node that has its inputs only wants another operator.
    const auto rest = absl::StripLeadingAsciiWhitespace(snapshot_.text().slice(
        {typing_.word.end, snapshot_.text().line(snapshot_.text().line_of(typing_.word.end)).end}));
    if (rest.starts_with('(') || rest.starts_with('<')) return item;
    int stop = 0;
    std::vector<std::string> inputs;
    std::vector<std::string> attributes;
    const auto add_attributes = [&] {
      for (const auto& [key, type] : required) attributes.push_back(attribute_snippet(key, type, stop));
    };
    if (!is_display_) add_attributes();
    for (const auto& input : call.input())
      inputs.push_back(fmt::format("${{{}:{}}}", ++stop, snippet_text(editor_.value(input))));
    if (is_display_) add_attributes();
    const auto listed = attributes.empty() ? ""
                        : is_display_      ? fmt::format(" {{{}\\}}", fmt::join(attributes, ", "))
                                           : fmt::format(" <{}>", fmt::join(attributes, ", "));
    item.snippet = is_display_
                       ? fmt::format("{}({}){}", snippet_text(name), fmt::join(inputs, ", "), listed)
                       : fmt::format("{}{} ({})", snippet_text(name), listed, fmt::join(inputs, ", "));
    return item;
  }

  void add_operator(const OpSchema& schema) {
    NodeProto call;
    call.set_domain(schema.domain());
    call.set_op_type(schema.Name());
    for (int position = 0; position < schema.min_input() && std::cmp_less(position, schema.inputs().size());
         ++position)
      call.add_input(schema.inputs()[position].GetName());
    std::map<std::string, AttributeType> required;
    for (const auto& [name, attribute] : schema.attributes()) {
      if (attribute.required) required[name] = attribute.type;
    }
    Completion& item = add_call(ItemKind::Operator, call, required);
    item.detail = signature_text(schema);
    const std::string doc = explain_operator(schema)[2];
    item.markdown = doc.substr(0, doc.find("\n\n"));
  }

  void operators() {
    for (const auto& function : snapshot_.model().proto().functions()) {
      if (&function == typing_.scope->root().function) continue;
      NodeProto call;
      call.set_domain(function.domain());
      call.set_op_type(function.name());
      call.set_overload(function.overload());
      *call.mutable_input() = function.input();
      std::map<std::string, AttributeType> required;
      for (const auto& name : function.attribute()) required[name] = AttributeProto::UNDEFINED;
      add_call(ItemKind::Function, call, required).detail = "a function of this model";
    }
    std::set<std::string_view> domains{""};
    for (const auto& opset : *typing_.scope->opsets) domains.insert(canonical_domain(opset.domain()));
    for (const std::string_view domain : domains) {
      for (const std::string& name : snapshot_.registry().names(domain)) {
        const OpSchema* schema = schema_in(snapshot_.registry(), *typing_.scope, domain, name);
        if (schema != nullptr && !schema->Deprecated() && !(domain.empty() && is_runtime_schema(*schema)))
          add_operator(*schema);
      }
    }
  }

  /// Gives the values that are ready at the cursor and have what is typed in their names, the newest first.
  std::vector<const Value*> values_in_scope() {
    std::vector<const Value*> found;
    const auto take = [&](auto&& values, size_t limit) {
      for (const Value* value : values) {
        if (value == nullptr || !absl::StrContainsIgnoreCase(value->name, typing_.prefix)) continue;
        if (limit-- == 0) return void(found_.is_partial = true);
        found.push_back(value);
      }
    };
    const auto is_before = [&](const Value* value) {
      return value->producer == nullptr
                 ? value->origin != Origin::Outside
                 : snapshot_.map().locate({value->producer->proto}).end <= typing_.start;
    };
    for (const Scope* scope = typing_.scope; scope != nullptr; scope = scope->parent()) {
      const auto& all = scope->values;
      const auto results = std::ranges::partition_point(
          all, [](const Value* value) { return value->origin < Origin::Result; });
      const auto outside = std::ranges::partition_point(
          all, [](const Value* value) { return value->origin != Origin::Outside; });
      take(std::ranges::subrange(results, std::partition_point(results, outside, is_before)) |
               std::views::reverse,
           most_values);
      take(std::ranges::subrange(all.begin(), results), most_values);
      take(std::ranges::subrange(outside, all.end()) |
               std::views::filter([&](const Value* value) { return value->name != typing_.prefix; }),
           most_values);
    }
    found_.is_partial |= !typing_.prefix.empty();
    return found;
  }

  void values() {
    std::vector<const Facts*> before;
    for (const std::string& name : typing_.inputs) {
      const Value* value = typing_.scope->find(name);
      before.push_back(value != nullptr ? &snapshot_.facts(*value) : nullptr);
    }
    std::vector<const Value*> found = values_in_scope();
    std::ranges::stable_partition(found, [&](const Value* value) {
      return typing_.schema == nullptr || fits_input(*typing_.schema, before, snapshot_.facts(*value));
    });
    for (const Value* value : found)
      add(ItemKind::Value, value->name, editor_.value(value->name), describe(snapshot_.facts(*value)));
  }

  void attribute_names() {
    const auto offer = [&](const std::string& name, AttributeType type, bool is_required,
                           const std::string& description) {
      if (std::ranges::count(typing_.attributes, name) > 0) return;
      int stop = 0;
      Completion& item = add(ItemKind::Attribute, name, name,
                             (type == AttributeProto::UNDEFINED ? "any" : attribute_type_name(type)) +
                                 (is_required ? ", required" : ""));
      item.snippet = attribute_snippet(name, type, stop);
      item.markdown = description;
    };
    if (typing_.callee != nullptr) {
      for (const auto& name : typing_.callee->function->attribute())
        offer(name, AttributeProto::UNDEFINED, true, "");
      for (const auto& each : typing_.callee->function->attribute_proto())
        offer(each.name(), each.type(), false, "");
    }
    if (typing_.schema == nullptr) return;
    for (const auto& [name, each] : typing_.schema->attributes())
      offer(name, each.type, each.required, each.description);
    std::ranges::sort(found_.items, {}, [](const Completion& each) {
      return std::pair(!each.detail.ends_with("required"), each.label);
    });
  }

  void attribute_values(const std::string& name) {
    if (typing_.schema == nullptr) return;
    for (const auto choice : snapshot_.registry().allowed_values(*typing_.schema, name))
      add(ItemKind::Choice, choice, is_display_ ? python_repr(choice) : text_string(choice));
    for (int dtype = 1; dtype <= TensorProto::DataType_MAX && is_dtype_attribute(*typing_.schema, name);
         ++dtype)
      add(ItemKind::Choice, dtype_name(dtype), std::to_string(dtype), std::to_string(dtype));
  }

  const Snapshot& snapshot_;
  const Editor editor_;
  const Typing typing_;
  const bool is_display_;
  Completions found_;
};

}  // namespace

Completions complete(const Snapshot& snapshot, TextOffset cursor) {
  if (snapshot.is_view()) return {};
  if (auto found = complete_header(snapshot, cursor)) return std::move(*found);
  return Completer(snapshot, cursor).run();
}

}  // namespace onnx_lsp
