// Faults in how values and nodes are named and connected.

#include <algorithm>
#include <array>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

constexpr int most_suggestions = 20;
constexpr std::ptrdiff_t most_candidates = 5000;

/// Gives the values of a scope that a misspelt name is compared with: the first `most_candidates`, which
/// start with the inputs and the initializers, and as many before `user`. A null `user` stands for the
/// scope's end.
std::array<std::span<const Value* const>, 2> candidates(const Scope& scope, const Node* user) {
  const auto& values = scope.values;
  const auto end = std::ranges::partition_point(
      values, [&](const Value* each) { return user == nullptr || is_ready(*each, *user); });
  const auto middle = values.begin() + std::min(end - values.begin(), most_candidates);
  return {std::span(values.begin(), middle), std::span(end - std::min(end - middle, most_candidates), end)};
}

class StructureCheck {
 public:
  StructureCheck(const Index& index, Verdict& verdict)
      : index_(index), found_(verdict.found), again_(verdict.again) {}

  void run(const Suspects& suspects, NodeNames& names) {
    // Most nodes are in order, so one pass picks out those that are not.
    absl::flat_hash_map<const Scope*, std::vector<const Node*>> with_undefined;
    absl::flat_hash_map<const Scope*, std::vector<const Value*>> too_late;
    for (const Node* node : suspects.nodes) {
      const auto is_late = [&](const Value* value) { return value != nullptr && !is_ready(*value, *node); };
      const bool has_undefined = has_undefined_input(*node);
      if (has_undefined) with_undefined[node->scope].push_back(node);
      for (const Value* value : node->inputs | std::views::filter(is_late))
        too_late[value->scope].push_back(value);
      const bool has_bad_reference = attribute_references(*node);
      if (has_undefined || has_bad_reference || std::ranges::any_of(node->inputs, is_late))
        again_.nodes.push_back(node);
    }
    for (const Scope& scope : index_.scopes()) {
      const auto users = with_undefined.extract(&scope);
      undefined_values(scope, users ? std::span(users.mapped()) : std::span<const Node* const>());
      outer_outputs(scope);
      if (const auto values = too_late.extract(&scope)) order(scope, std::move(values.mapped()));
      if (suspects.scopes.contains(&scope)) node_names(scope, names[&scope]);
    }
    for (const Value* value : index_.redefinitions()) redefinition(*value);
    untyped_inputs();
  }

 private:
  static bool is_undefined(const Node& node, int position) {
    return node.inputs[position] == nullptr && !node.proto->input(position).empty();
  }

  static bool has_undefined_input(const Node& node) {
    return std::ranges::any_of(std::views::iota(0, static_cast<int>(node.inputs.size())),
                               [&](int position) { return is_undefined(node, position); });
  }

  Diagnostic& add(const Code& code, const Part& part, std::string message,
                  std::vector<Related> related = {}) {
    return found_.emplace_back(
        Diagnostic{.code = code, .message = std::move(message), .part = part, .related = std::move(related)});
  }

  /// A search takes longer than all the rest of an edit, so only the first faults get a suggestion.
  Suggestion suggest(const std::string& name, const Scope& scope, const Node* user) {
    Suggestion suggestion(name);
    if (--suggestions_left_ < 0) return suggestion;
    // A value that nothing uses is the likelier one, so it wins a tie.
    Suggestion among_used(name);
    for (const Scope* in = &scope; in != nullptr; in = in->parent()) {
      for (const auto values : candidates(*in, user)) {
        for (const Value* value : values) {
          if (suggestion.may_be(value->name))
            (value->uses.empty() ? suggestion : among_used).consider(value->name);
        }
      }
    }
    if (!among_used.name().empty()) suggestion.consider(among_used.name());
    return suggestion;
  }

  /// Whether a function only declares an operator of a project: it computes nothing, and no graph calls it.
  [[nodiscard]] bool is_bare_declaration(const Scope& scope) const {
    return scope.function != nullptr && !index_.model().proto().has_graph() &&
           std::ranges::all_of(
               scope.nodes, [](const Node* node) { return node->proto->op_type() == "OptionalHasElement"; });
  }

  void undefined_values(const Scope& scope, std::span<const Node* const> users) {
    absl::flat_hash_map<std::string_view, size_t> reported;
    const auto report = [&](const std::string& name, const Part& part, const Node* user) {
      if (index_.model().unparsed_words.contains(name)) return;
      if (const auto [first, is_new] = reported.try_emplace(name, found_.size()); !is_new) {
        found_[first->second].related.push_back({part, "it is used here too"});
        return;
      }
      const Suggestion suggestion = suggest(name, scope, user);
      add(user != nullptr ? codes::undefined_value : codes::missing_output, part,
          (user != nullptr ? fmt::format("{} is not defined", quote(name))
                           : fmt::format("nothing produces the output {}", quote(name))) +
              suggestion.question())
          .suggestion = suggestion.name();
    };
    for (const Node* node : users) {
      for (int position = 0; position < node->proto->input_size() && !is_broken(*node->proto); ++position) {
        if (is_undefined(*node, position))
          report(node->proto->input(position), {node->proto, Role::Input, position}, node);
      }
    }
    if (is_bare_declaration(scope)) return;
    for (int position = 0; std::cmp_less(position, scope.outputs.size()); ++position) {
      if (scope.outputs[position] == nullptr)
        report(scope.output_name(position), {scope.proto(), Role::Output, position}, nullptr);
    }
  }

  void outer_outputs(const Scope& scope) {
    for (int position = 0; std::cmp_less(position, scope.outputs.size()); ++position) {
      const Value* value = scope.outputs[position];
      if (value == nullptr || value->scope == &scope || value->origin == Origin::Outside) continue;
      add(codes::outer_output, {scope.proto(), Role::Output, position},
          fmt::format("{} is defined outside this subgraph, which cannot return it as it is; pass it through "
                      "an Identity",
                      quote(value->name)),
          {{value->definition(), "it is defined here"}});
    }
  }

  /// Reports the values of a scope that are used before they are produced.
  void order(const Scope& scope, std::vector<const Value*> values) {
    std::ranges::sort(values, {}, &Value::id);
    values.erase(std::ranges::unique(values).begin(), values.end());
    std::vector<int> component;
    absl::flat_hash_set<int> cycles;
    for (const Value* value : values) {
      const auto* early =
          std::ranges::find_if(value->uses, [&](const Use& use) { return !is_ready(*value, *use.node); });
      if (is_broken(*early->node->proto)) continue;
      if (component.empty()) component = strong_components(dependencies(scope));
      const Part use{early->node->proto, Role::Input, early->input};
      const std::vector<Related> producer{
          {value->definition(), "it is produced here, by " + value->producer->label()}};
      const int own = component[value->producer->position];
      if (own != component[ancestor_in(scope, early->node)->position]) {
        add(codes::use_before_definition, use,
            fmt::format("{} is used before it is produced; nodes must be in topological order",
                        quote(value->name)),
            producer);
      } else if (cycles.insert(own).second) {
        add(codes::cycle, use,
            fmt::format("{} is computed from this node's own result, so the graph has a cycle",
                        quote(value->name)),
            producer);
      }
    }
  }

  void node_names(const Scope& scope, NodeNames::mapped_type& named) {
    named.clear();
    named.reserve(scope.nodes.size());
    for (const Node* node : scope.nodes) {
      if (node->proto->name().empty()) continue;
      const auto [first, is_new] = named.try_emplace(node->proto->name(), node);
      if (is_new) continue;
      again_.scopes.insert(&scope);
      // ONNX Runtime refuses a graph with two, but renames a function's nodes as it inlines them.
      add(codes::duplicate_node_name, {node->proto, Role::Name},
          fmt::format("node {} already has the name {}", first->second->position, quote(node->proto->name())),
          {{{first->second->proto, Role::Name}, "the name is first used here"}})
          .severity = scope.root().function != nullptr ? Severity::Info : Severity::Error;
    }
  }

  void redefinition(const Value& value) {
    const std::vector<Related> first{{value.redefines->definition(), "it is first defined here"}};
    if (value.redefines->scope == value.scope) {
      add(codes::redefined_value, value.definition(),
          fmt::format("{} is already defined; each value is defined once", quote(value.name)), first);
    } else {
      add(codes::shadowed_value, value.definition(),
          fmt::format("{} is already defined outside this subgraph; give it another name", quote(value.name)),
          first);
    }
  }

  void untyped_inputs() {
    const auto& graph = *index_.main().graph;
    for (int position = 0; position < graph.input_size() && !index_.model().is_fragment; ++position) {
      const auto& input = graph.input(position);
      if (input.type().value_case() != onnx::TypeProto::VALUE_NOT_SET ||
          !index_.model().unparsed_words.empty())
        continue;
      add(codes::missing_type, {&graph, Role::Input, position},
          fmt::format("the input {} needs a type", quote(input.name())));
    }
  }

  /// Returns whether it has found a fault.
  bool attribute_references(const Node& node) {
    const Scope& root = node.scope->root();
    const size_t before = found_.size();
    for (const auto& attribute : node.proto->attribute()) {
      const std::string& name = attribute.ref_attr_name();
      if (name.empty() || index_.model().is_open || (root.function == nullptr && index_.model().is_fragment))
        continue;
      if (root.function == nullptr) {
        add(codes::undefined_attribute, {&attribute, Role::Data},
            "an attribute can be a reference only inside a function");
      } else if (std::ranges::count(root.function->attribute(), name) == 0 &&
                 find_attribute(root.function->attribute_proto(), name) == nullptr) {
        add(codes::undefined_attribute, {&attribute, Role::Data},
            fmt::format("{} has no attribute {}", quote(root.path()), quote(name)))
            .severity = Severity::Warning;
      }
    }
    return found_.size() > before;
  }

  const Index& index_;
  Diagnostics& found_;
  Suspects& again_;
  int suggestions_left_ = most_suggestions;
};

}  // namespace

void check_structure(const Index& index, const Suspects& suspects, NodeNames& names, Verdict& verdict) {
  StructureCheck(index, verdict).run(suspects, names);
}

}  // namespace onnx_lsp
