#include <absl/strings/str_join.h>
#include <fmt/ranges.h>

#include <ranges>

#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/statistics.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/report/scaled_report.h"
#include "onnx_lsp/report/value_report.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A tensor of up to this many integers is taken for a shape or a list of axes.
constexpr size_t most_sizes = 8;

constexpr size_t most_uses_listed = 8;
constexpr size_t most_hidden_listed = 10;

bool has_line(const Snapshot& snapshot, const Node& node) {
  return !snapshot.is_compact() || snapshot.map().find({node.proto, Role::Operator});
}

class ValueHover {
 public:
  ValueHover(const Snapshot& snapshot, const Value& value, const Links& links)
      : snapshot_(snapshot), value_(value), facts_(snapshot.facts(value)), links_(links) {}

  Paragraphs paragraphs(const ShouldStop& should_stop) {
    std::vector<std::string> head{fmt::format("{}: {}", value_.name, describe(facts_))};
    if (const auto contents = contents_text(facts_)) head.push_back("= " + *contents);
    if (facts_.kind == Kind::Sequence && facts_.length.is_known())
      head.push_back("length " + facts_.length.text());
    found_ = {code_block(head), origin()};
    if (const Module* module = module_of_weight(snapshot_, value_))
      found_.back() += ", in the module " + code_span(module->path());
    if (snapshot_.is_compact()) hidden_nodes();
    requirements();
    unknowns();
    if (!scales()) weight(should_stop);
    found_.push_back(uses());
    life();
    for (const auto* declaration : value_.declarations) {
      if (!declaration->doc_string().empty()) found_.push_back(plain_text(declaration->doc_string()));
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string link(const Node& node) const { return link_to_node(snapshot_, node, links_); }

  /// Lists the nodes that a literal of the compact view stands for, the last first.
  void hidden_nodes() {
    std::vector<const Node*> nodes;
    const auto add = [&](const Value* value) {
      const Node* node = value != nullptr ? value->producer : nullptr;
      if (node != nullptr && !has_line(snapshot_, *node) && std::ranges::count(nodes, node) == 0 &&
          (nodes.empty() || node->proto->op_type() != "Constant"))
        nodes.push_back(node);
    };
    add(&value_);
    for (size_t at = 0; at < std::min(nodes.size(), most_hidden_listed); ++at)
      std::ranges::for_each(nodes[at]->inputs, add);
    if (nodes.size() < 2) return;
    std::string text = "Computed by these nodes, which the display view shows:";
    for (const Node* node : nodes | std::views::take(most_hidden_listed)) {
      const auto contents = contents_text(snapshot_.facts(*node->outputs.front()));
      text += fmt::format("\n- {}{}", link(*node), contents ? " = " + code_span(*contents) : "");
    }
    found_.push_back(nodes.size() > most_hidden_listed ? text + "\n- and more" : text);
  }

  void requirements() {
    if (value_.origin != Origin::Input || value_.scope != &snapshot_.index().main()) return;
    std::vector<std::string> symbols;
    for (const Dim& size : facts_.innermost().shape.value_or(Dims())) {
      for (const Dim& symbol : size.symbols()) symbols.push_back(symbol.text());
    }
    std::ranges::move(explain_requirements(snapshot_, symbols, links_), std::back_inserter(found_));
  }

  [[nodiscard]] std::string origin() const {
    const Scope& scope = *value_.scope;
    const std::string where = scope.function != nullptr ? "function"
                              : scope.owner != nullptr  ? "subgraph"
                                                        : "graph";
    std::string text;
    switch (value_.origin) {
      case Origin::Outside: text = "**Input** from outside this text"; break;
      case Origin::Initializer: text = "**Initializer**"; break;
      case Origin::Input:
        text = fmt::format("**Input** {} of the {}{}", value_.position, where,
                           value_.initializer != nullptr ? ", with an initializer" : "");
        break;
      default:
        text = is_weight_in_node(value_) && !value_.is_output
                   ? "**Weight**, held by " + link(*value_.producer)
                   : fmt::format("**{}**: output {} of {}",
                                 value_.is_output ? "Output of the " + where : "Result", value_.position,
                                 link(*value_.producer));
    }
    const auto& callers = scope.root().callers;
    return callers.empty()
               ? text
               : fmt::format("{}, as {} it", text,
                             callers.size() == 1 ? "its one call gives"
                                                 : fmt::format("all {} calls give", callers.size()));
  }

  void unknowns() {
    for (const Node* cause : causes_of_unknown(facts_)) {
      found_.push_back(
          fmt::format("Unknown since {}: {}.", link(*cause), plain_text(why_unknown(snapshot_, *cause))));
    }
    std::map<std::string, const Node*> sources;
    for (const Dim& dim : facts_.shape.value_or(Dims())) {
      for (const Dim& symbol : dim.symbols()) {
        const auto found = snapshot_.inference().data_symbols.find(symbol.text());
        if (found != snapshot_.inference().data_symbols.end()) sources.insert(*found);
      }
    }
    for (const auto& [name, node] : sources)
      found_.push_back(fmt::format("{} depends on the data at {}.", code_span(name), link(*node)));
  }

  /// Describes a quantised value, and returns whether that says all that is worth reading of its elements.
  bool scales() {
    try {
      const std::vector<std::string> lines = scaled_lines(snapshot_, value_);
      // An editor shows only the top of a long hover.
      if (!lines.empty()) found_.insert(found_.begin() + 1, code_block(lines));
      return !lines.empty();
    } catch (const Error& error) {
      found_.push_back("No scales to show: " + plain_text(error.what()) + ".");
      return false;
    }
  }

  void weight(const ShouldStop& should_stop) {
    const TensorProto* tensor = stored_tensor(value_);
    if (tensor == nullptr || bit_width(tensor->data_type()) == 0 ||
        element_count(*tensor) < (contents_text(facts_) ? 2 : 1))
      return;
    // The few integers of a shape or of a list of axes are shown whole, and have no statistics worth reading.
    if (facts_.contents && facts_.contents->size() <= most_sizes && tensor->data_type() == TensorProto::INT64)
      return;
    try {
      const Statistics found = measure(snapshot_.model(), *tensor, should_stop);
      found_.push_back(code_block(statistics_lines(found, tensor->data_type(), !contents_text(facts_))));
    } catch (const Error& error) {
      found_.push_back("No elements to show: " + plain_text(error.what()) + ".");
    }
  }

  [[nodiscard]] std::string uses() const {
    if (value_.uses.empty() && snapshot_.has_syntax_errors())
      return "No uses, unless in a placeholder or in a line that does not parse.";
    if (value_.uses.empty()) return value_.returns.empty() ? "No uses." : "No node uses it.";
    std::string text = count_of(value_.uses.size(), "use") + ":";
    for (const Use& use : value_.uses | std::views::take(most_uses_listed)) {
      text += fmt::format("\n- input {} of {}{}", use.input, link(*use.node),
                          use.node->scope != value_.scope ? " in " + code_span(use.node->scope->path()) : "");
    }
    return value_.uses.size() > most_uses_listed
               ? text + fmt::format("\n- and {} more", value_.uses.size() - most_uses_listed)
               : text;
  }

  void life() {
    std::vector<std::string> notes;
    if (const Dim bytes = size_in_bytes(facts_); bytes.is_known())
      notes.push_back(bytes.integer() ? bytes_text(*bytes.integer()) : code_span(bytes.text()) + " bytes");
    const Lifetime life = lifetime(value_);
    if (life.created >= 0 && !is_weight_in_node(value_))
      notes.push_back(fmt::format("created at node {}", life.created));
    if (life.first_used) notes.push_back(fmt::format("first used at {}", *life.first_used));
    if (life.last_used)
      notes.push_back(value_.is_output ? "lives to the end"
                                       : fmt::format("last used at {}", *life.last_used));
    if (snapshot_.is_shape(value_)) notes.emplace_back("a shape value");
    if (const auto device = device_of(snapshot_, value_)) notes.push_back("on " + plain_text(*device));
    if (!notes.empty()) found_.push_back(absl::StrJoin(notes, " · "));
  }

  const Snapshot& snapshot_;
  const Value& value_;
  const Facts& facts_;
  const Links& links_;
  Paragraphs found_;
};

}  // namespace

std::string link_to_node(const Snapshot& snapshot, const Node& node, const Links& links) {
  const Part part{node.proto, Role::Operator};
  const auto& name = node.proto->name();
  return fmt::format("[node {}]({}) {}{}", node.position,
                     has_line(snapshot, node) ? links.to_offset(snapshot.locate(part).begin)
                                              : links.to_display(snapshot.place_in_other_view(part)),
                     name.empty() ? "" : code_span(name) + " ",
                     is_broken(*node.proto) ? "" : "(" + code_span(operator_name(*node.proto)) + ")");
}

Paragraphs explain_value(const Snapshot& snapshot, const Value& value, const Links& links,
                         const ShouldStop& should_stop) {
  return ValueHover(snapshot, value, links).paragraphs(should_stop);
}

}  // namespace onnx_lsp
