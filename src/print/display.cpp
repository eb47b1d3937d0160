#include "onnx_lsp/print/display.h"

#include <fmt/format.h>

#include <algorithm>

#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// onnx_ir indents each level by this many spaces.
constexpr size_t indent = 4;
/// A section with fewer items than this is never cut short.
constexpr size_t long_section = 1000;
/// These are estimates of what one value adds to a view, for reserving memory.
constexpr size_t bytes_per_value = 400;
constexpr size_t marks_per_value = 12;

class DisplayPrinter {
 public:
  DisplayPrinter(const Index& index, const Annotate& annotate, const ViewLimits& limits)
      : index_(index),
        annotate_(annotate),
        longest_(limits.longest),
        has_whole_lists_(limits.has_whole_lists) {}

  View print() {
    const Model& model = index_.model();
    // Pages that are never written to cost nothing.
    view_.text.reserve(std::min(bytes_per_value * index_.values().size(), longest_));
    view_.marks.reserve(marks_per_value * index_.values().size());
    if (!model.is_fragment) header(model.proto());
    if (model.is_open) {
      for (const Node* each : index_.main().nodes) node(*each, 1);
    } else if (model.proto().has_graph()) {
      graph(index_.main());
    }
    for (const auto& each : model.proto().functions()) {
      if (!view_.text.empty()) put("\n\n");
      if (here() >= longest_) {
        put(left_out("the other functions"));
        break;
      }
      function(*index_.scope_of(&each));
    }
    put("\n");
    return std::move(view_);
  }

 private:
  template <class... Pieces>
  void put(const Pieces&... pieces) {
    ((view_.text += pieces), ...);
  }

  /// Starts a line, `extra` columns in from the margin.
  void line(size_t extra = 0) {
    if (!view_.text.empty()) put("\n");
    view_.text.append(margin_ + extra, ' ');
  }

  [[nodiscard]] TextOffset here() const { return view_.text.size(); }
  void mark(const Part& part, TextOffset begin) { view_.marks.push_back({part, {begin, here()}}); }

  void token(const Part& part, std::string_view text) {
    const TextOffset begin = here();
    put(text);
    mark(part, begin);
  }

  void name(const Part& part, std::string_view name) {
    const TextOffset begin = here();
    is_plain_ascii(name) ? put("%\"", name, '"') : put("%\"", printable(name), '"');
    mark(part, begin);
  }
  void annotation(const Part& part, const Value* value) {
    const TextOffset begin = here();
    put("<", value != nullptr ? annotate_(*value) : "?,?", ">");
    mark(part, begin);
  }

  void opsets(const Opsets& imports) {
    line(indent);
    put("opset_imports={");
    for (const auto& opset : imports) {
      if (&opset != &imports[0]) put(", ");
      token({&opset, Role::Opset}, fmt::format("{}: {}", python_repr(opset.domain()), opset.version()));
    }
    put("},");
  }

  void header(const onnx::ModelProto& model) {
    const auto entry = [&](std::string_view key, bool is_set, const std::string& value) {
      line(indent);
      put(key, "=", is_set ? value : "None", ",");
    };
    put("<");
    entry("ir_version", true, std::to_string(model.ir_version()));
    opsets(model.opset_import());
    entry("producer_name", model.has_producer_name(), python_repr(model.producer_name()));
    entry("producer_version", model.has_producer_version(), python_repr(model.producer_version()));
    entry("domain", model.has_domain(), python_repr(model.domain()));
    entry("model_version", model.has_model_version(), std::to_string(model.model_version()));
    put("\n>");
    mark({&model, Role::Header}, 0);
  }

  static std::string left_out(const std::string& what) {
    return fmt::format(
        "# {} are left out, since editors take no longer text; `onnx-lsp convert` prints them, and `check` "
        "checks them",
        what);
  }

  /// Prints a section as `title=(`, then one item a line, then `),`.
  template <class Item>
  void section(const Part& part, std::string_view title, size_t count, const Item& item) {
    line(indent);
    put(title, "=");
    const TextOffset begin = here();
    put(count == 0 ? "(\n" : "(");
    for (int position = 0; std::cmp_less(position, count); ++position) {
      if (position > 0) put(",");
      line(2 * indent);
      if (here() < longest_ / 2 || count < long_section) {
        item(position);
        continue;
      }
      put(left_out(fmt::format("{} more {}", count - position, title)));
      break;
    }
    line(indent);
    put(")");
    mark(part, begin);
    put(",");
  }

  void inputs(const Scope& scope) {
    section({scope.proto(), Role::InputList}, "inputs", scope.inputs.size(), [&](int position) {
      const Value* value = scope.inputs[position];
      name({scope.proto(), Role::Input, position}, value != nullptr ? value->name : "");
      annotation({scope.graph != nullptr ? &scope.graph->input(position) : nullptr, Role::Type}, value);
    });
  }

  void outputs(const Scope& scope) {
    section({scope.proto(), Role::OutputList}, "outputs", scope.outputs.size(), [&](int position) {
      name({scope.proto(), Role::Output, position}, scope.output_name(position));
      annotation({scope.graph != nullptr ? &scope.graph->output(position) : nullptr, Role::Type},
                 scope.outputs[position]);
    });
  }

  void initializers(const GraphProto& graph) {
    const int dense = graph.initializer_size();
    if (dense + graph.sparse_initializer_size() == 0) return;
    section({&graph, Role::InitializerList}, "initializers", dense + graph.sparse_initializer_size(),
            [&](int position) {
              const auto& tensor = position < dense ? graph.initializer(position)
                                                    : graph.sparse_initializer(position - dense).values();
              const TextOffset begin = here();
              name({&tensor, Role::Name}, tensor.name());
              const Value* value = index_.value_of({&tensor, Role::Name});
              annotation({&tensor, Role::Type}, value);
              const auto reference = find_reference(tensor);
              const bool is_shown =
                  (reference && reference->storage == Storage::External) || display_elements(tensor);
              const auto repr = position >= dense ? "SparseTensor(...)"
                                : is_shown        ? tensor_repr(tensor)
                                                  : "TensorProtoTensor(...)";
              token({&tensor, Role::Data}, "{" + repr + "}");
              mark({&tensor}, begin);
            });
  }

  void graph(const Scope& scope) {
    line();
    const TextOffset begin = here();
    put("graph(");
    line(indent);
    put("name=");
    token({scope.graph, Role::Name},
          scope.name().empty() ? fmt::format("anonymous_graph:{}", scope.id) : printable(scope.name()));
    put(",");
    inputs(scope);
    outputs(scope);
    initializers(*scope.graph);
    body(scope);
    mark({scope.graph}, begin);
  }

  void parameters(const FunctionProto& function) {
    if (function.attribute().empty() && function.attribute_proto().empty()) return;
    line(indent);
    put("attributes={");
    auto next = [&, is_first = true](const std::string& name, const std::string& rest) mutable {
      put(std::exchange(is_first, false) ? "" : ",");
      line(2 * indent);
      put(printable(name), ": ", rest);
    };
    for (const auto& each : function.attribute_proto()) {
      next(each.name(), AttributeProto::AttributeType_Name(each.type()) + " = " +
                            (has_whole_lists_ ? attribute_repr(each) : short_attribute_repr(each)));
    }
    for (const auto& each : function.attribute()) next(each, "UNDEFINED");
    line(indent);
    put("}");
  }

  void function(const Scope& scope) {
    const FunctionProto& function = *scope.function;
    put("<");
    opsets(function.opset_import());
    put("\n>\n");
    const TextOffset begin = here();
    put("def ");
    token({&function, Role::Name}, operator_text(function.domain(), function.name(), function.overload()));
    put("(");
    inputs(scope);
    parameters(function);
    outputs(scope);
    body(scope);
    mark({&function}, begin);
  }

  void body(const Scope& scope) {
    line();
    put(") ");
    const TextOffset begin = here();
    put("{");
    margin_ += indent;
    const size_t width = std::to_string(scope.nodes.size()).size();
    for (const Node* each : scope.nodes) {
      if (here() < longest_) {
        node(*each, width);
        continue;
      }
      line();
      const TextOffset note = here();
      put(left_out(fmt::format("nodes {} to {}", each->position, scope.nodes.size() - 1)));
      for (const Node* rest : std::span(scope.nodes).subspan(each->position)) mark({rest->proto}, note);
      break;
    }
    line();
    put("return");
    for (int position = 0; std::cmp_less(position, scope.outputs.size()); ++position) {
      put(position == 0 ? " " : ", ");
      name({scope.proto(), Role::Returned, position}, scope.output_name(position));
      put("<", scope.outputs[position] != nullptr ? annotate_(*scope.outputs[position]) : "?,?", ">");
    }
    margin_ -= indent;
    line();
    put("}");
    mark({scope.proto(), Role::Body}, begin);
  }

  static std::string operator_text(const std::string& domain, const std::string& name,
                                   const std::string& overload) {
    return printable(domain + "::" + name + (overload.empty() ? "" : ":") + overload);
  }

  void node(const Node& node, size_t width) {
    const NodeProto& proto = *node.proto;
    const std::string number = std::to_string(node.position);
    line(width - std::min(width, number.size()));
    const TextOffset begin = here();
    put(number, " |  # ");
    token({&proto, Role::Name},
          proto.name().empty() ? fmt::format(":anonymous_node:{}", node.id) : printable(proto.name()));
    margin_ += width + indent;
    line();
    for (int position = 0; position < proto.output_size(); ++position) {
      if (position > 0) put(", ");
      name({&proto, Role::Output, position}, proto.output(position));
      annotation({&proto, Role::Type, position}, node.outputs[position]);
    }
    put(" \u2B05\uFE0F ");
    token({&proto, Role::Operator}, operator_text(proto.domain(), proto.op_type(), proto.overload()));
    put("(");
    for (int position = 0; position < proto.input_size(); ++position) {
      if (position > 0) put(", ");
      input(node, position);
    }
    put(")");
    for (const auto& each : proto.attribute()) {
      put(&each == &proto.attribute(0) ? " {" : ", ");
      attribute(each);
    }
    if (!proto.attribute().empty()) put("}");
    margin_ -= width + indent;
    mark({&proto}, begin);
  }

  void input(const Node& node, int position) {
    const Part part{node.proto, Role::Input, position};
    const std::string& text = node.proto->input(position);
    text.empty() ? token(part, "None") : name(part, text);
    const Value* value = node.inputs[position];
    if (value != nullptr && value->initializer != nullptr)
      put("{", display_elements(*value->initializer).value_or("..."), "}");
  }

  void attribute(const AttributeProto& attribute) {
    const TextOffset begin = here();
    token({&attribute, Role::Name}, printable(attribute.name()));
    put("=");
    if (attribute.has_g() || !attribute.graphs().empty()) {
      margin_ += indent;
      if (attribute.has_g()) graph(*index_.scope_of(&attribute.g()));
      for (const auto& each : attribute.graphs()) {
        put(&each == &attribute.graphs(0) ? "[" : ",");
        graph(*index_.scope_of(&each));
      }
      if (!attribute.graphs().empty()) put("]");
      margin_ -= indent;
    } else {
      const TextOffset value = here();
      token({&attribute, Role::Data},
            has_whole_lists_ ? attribute_repr(attribute) : short_attribute_repr(attribute));
      if (attribute.has_t()) mark({&attribute.t(), Role::Data}, value);
    }
    mark({&attribute}, begin);
  }

  const Index& index_;
  const Annotate& annotate_;
  const size_t longest_;
  const bool has_whole_lists_;
  View view_;
  size_t margin_ = 0;
};

}  // namespace

View print_display(const Index& index, const Annotate& annotate, const ViewLimits& limits) {
  return DisplayPrinter(index, annotate, limits).print();
}

}  // namespace onnx_lsp
