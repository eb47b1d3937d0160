// The table of quick fixes, and the fixes that are too short for a file of their own.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/fixes/fixing.h"
#include "onnx_lsp/editing/replacing.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/model/codes/unused.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Offers a name that is near the one that was written, unless the node cannot work with it.
void offer_suggestion(Fixing& fix) {
  // A misspelling hides what else the node lacks, and each of these has a fix of its own.
  const auto was_hidden = [](const Code& code) {
    return code == codes::missing_attribute || code == codes::attribute_is_input;
  };
  const auto after = fix.try_changes();
  if (!after || (!after->fault_stays && std::ranges::all_of(after->at_node, was_hidden)))
    fix.offer("Change to " + quote(fix.fault.suggestion));
}

void use_suggested_value(Fixing& fix) {
  std::vector<Part> parts{fix.fault.part};
  for (const Related& each : fix.fault.related) parts.push_back(each.part);
  for (const Part& part : parts) {
    if (const Node* user = fix.snapshot.index().node_of(part.owner);
        user != nullptr && part.role == Role::Input)
      fix.changes.change(*user).set_input(part.index, fix.fault.suggestion);
    if (const Scope* scope = fix.snapshot.index().scope_of(part.owner))
      fix.changes.set_output(*scope, part.index, fix.fault.suggestion);
  }
  offer_suggestion(fix);
}

void use_suggested_operator(Fixing& fix) {
  fix.changes.change(fix.node()).set_op_type(fix.fault.suggestion);
  offer_suggestion(fix);
}

void use_suggested_attribute(Fixing& fix) {
  const auto& given = fix.node().proto->attribute();
  const auto own =
      std::ranges::find_if(given, [&](const auto& each) { return &each == fix.fault.part.owner; });
  auto& attribute = *fix.changes.change(fix.node()).mutable_attribute(static_cast<int>(own - given.begin()));
  *(fix.fault.part.role == Role::Name ? attribute.mutable_name() : attribute.mutable_s()) =
      fix.fault.suggestion;
  offer_suggestion(fix);
}

/// A function takes the version that the model has. Otherwise the version is the newest at which the domain's
/// nodes have the fewest faults.
void import_domain(Fixing& fix) {
  const std::string& domain = fix.node().proto->domain();
  const auto of_model = imported_version(fix.snapshot.model().proto().opset_import(), domain);
  const int newest = newest_opset(domain).value_or(1);
  std::int64_t best = of_model.value_or(newest);
  // The default domain's operators infer next to nothing before this version, so any node would seem to fit.
  constexpr int oldest_inferring_opset = 7;
  const int oldest = canonical_domain(domain).empty() ? oldest_inferring_opset : 1;
  size_t fewest = SIZE_MAX;
  for (int version = newest; !of_model && newest > oldest && version >= oldest && fewest > 0; --version) {
    ChangeSet changes;
    changes.import_opset(*fix.node().scope, domain, version);
    const auto after = fix.trials.run(fix.fault, changes);
    if (!after) break;
    const size_t count = after->at_node.size() + after->at_results.size() + after->elsewhere.size();
    if (count < fewest) best = version;
    fewest = std::min(fewest, count);
  }
  fix.changes.import_opset(*fix.node().scope, domain, best);
  fix.offer(
      fmt::format("Import version {} of {}", best, domain.empty() ? "the default domain" : quote(domain)));
}

/// Gives each node a name that no other has, and returns the names.
std::vector<std::string> rename_nodes(Fixing& fix, const std::vector<const Node*>& nodes) {
  absl::flat_hash_set<std::string> taken;
  for (const Node& node : fix.snapshot.index().nodes()) taken.insert(node.proto->name());
  absl::flat_hash_map<std::string_view, int> last_number;
  std::vector<std::string> names;
  for (const Node* node : nodes) {
    int& number = last_number.try_emplace(node->proto->name(), 1).first->second;
    std::string& name = names.emplace_back(node->proto->name());
    while (!taken.insert(name).second) name = fmt::format("{}_{}", node->proto->name(), ++number);
    fix.changes.change(*node).set_name(name);
  }
  return names;
}

void rename_node(Fixing& fix) {
  fix.offer("Rename this node to " + quote(rename_nodes(fix, {&fix.node()}).front()));
}

void rename_all_nodes(Fixing& fix) {
  std::vector<const Node*> nodes;
  for (const Diagnostic& each : fix.snapshot.diagnostics()) {
    if (each.code == fix.fault.code) nodes.push_back(fix.snapshot.index().node_at(each.part));
  }
  if (nodes.size() < 2) return;
  fix.offer(fmt::format("Rename all {} nodes whose name is taken", rename_nodes(fix, nodes).size()));
}

void mend_declaration(Fixing& fix, const Value& value) {
  for (size_t at = 0; at < value.declarations.size(); ++at) {
    onnx::TypeProto& type = fix.changes.retype(value, at);
    type.clear_value();
    write_type(fix.snapshot.facts(value), type);
  }
}

/// With dimensions bound, the inferred sizes hold at those bindings only, so they are not declared.
void declare_as_inferred(Fixing& fix) {
  if (fix.snapshot.inference().is_bound) return;
  const Value* value = fix.snapshot.index().value_of({fix.fault.part.owner, Role::Name});
  if (value == nullptr) return;
  mend_declaration(fix, *value);
  fix.offer(fmt::format("Declare {} as {}", quote(value->name), describe(fix.snapshot.facts(*value))));
}

void declare_all_as_inferred(Fixing& fix) {
  const auto& values = fix.snapshot.inference().misdeclared;
  if (values.size() < 2 || fix.snapshot.inference().is_bound) return;
  for (const Value* value : values) mend_declaration(fix, *value);
  fix.offer(fmt::format("Declare all {} contradicted values as inferred", values.size()));
}

void sort_nodes(Fixing& fix) {
  const Scope& scope = *fix.node().inputs[fix.fault.part.index]->scope;
  fix.changes.reorder(scope, topological_order(dependencies(scope)));
  fix.offer("Sort the nodes topologically");
}

void remove_dead_code(Fixing& fix) {
  const Index& index = fix.snapshot.index();
  for (const Diagnostic& each : fix.snapshot.diagnostics()) {
    if (each.code == codes::unused_node) fix.changes.remove(*index.node_of(each.part.owner));
    if (each.code == codes::unused_function) fix.changes.remove_function(*index.scope_of(each.part.owner));
    if (each.code == codes::unused_initializer) fix.changes.undeclare(*index.value_of(each.part));
  }
  fix.offer("Remove all that no output depends on");
}

/// A function's inputs are matched by position, so removing one would shift what its calls give.
void remove_unused_input(Fixing& fix) {
  const Value* input = fix.snapshot.index().value_of(fix.fault.part);
  if (input == nullptr || input->scope->function != nullptr || !input->uses.empty()) return;
  fix.changes.undeclare(*input);
  fix.offer("Remove the input " + quote(input->name));
}

/// With dimensions bound, a rule's conditions and sizes might hold at those bindings only.
void apply_project_rule(Fixing& fix) {
  const RewriteRule& rule = *fix.fault.rule;
  if (rule.replacement == nullptr) return;
  const auto unbound =
      fix.snapshot.inference().is_bound
          ? std::optional(infer(fix.snapshot.index(), {.registry = fix.snapshot.shared_registry()}))
          : std::nullopt;
  Subject subject(fix.snapshot.index(), unbound ? *unbound : fix.snapshot.inference());
  absl::flat_hash_set<std::string> names;
  fix.new_names = &names;
  Matcher(subject).match(rule, fix.node(), [&](const RuleMatch& match) {
    std::string obstacle;
    const auto replacement = replacement_for(subject, match, Vocabularies::Named, obstacle);
    if (replacement)
      record_replacement(fix.changes, match, *replacement,
                         [&](const std::string& stem) { return fix.fresh_name(stem); });
    return replacement.has_value();
  });
  fix.new_names = nullptr;
  fix.offer("Apply the rule " + quote(rule.title()));
}

struct FixEntry {
  Code code;
  void (*make)(Fixing&);
  bool needs_suggestion = false;

  /// Whether the fix mends the whole model, so that it is offered only once.
  [[nodiscard]] bool is_whole() const {
    return make == sort_nodes || make == declare_all_as_inferred || make == rename_all_nodes ||
           make == remove_dead_code;
  }
};

constexpr auto fixes = std::to_array<FixEntry>({
    {codes::undefined_value, use_suggested_value, true},
    {codes::missing_output, use_suggested_value, true},
    {codes::unknown_operator, use_suggested_operator, true},
    {codes::unknown_attribute, use_suggested_attribute, true},
    {codes::attribute_value, use_suggested_attribute, true},
    {codes::missing_attribute, add_attribute, true},
    {codes::attribute_is_input, pass_as_input, true},
    {codes::type_mismatch, insert_casts},
    {codes::target_kernel, cast_around},
    {codes::project_rule, apply_project_rule},
    {codes::domain_not_imported, import_domain},
    {codes::declared_type, declare_as_inferred},
    {codes::declared_shape, declare_as_inferred},
    {codes::fixed_dimension, declare_as_inferred},
    {codes::declared_type, declare_all_as_inferred},
    {codes::declared_shape, declare_all_as_inferred},
    {codes::fixed_dimension, declare_all_as_inferred},
    {codes::duplicate_node_name, rename_node},
    {codes::duplicate_node_name, rename_all_nodes},
    {codes::use_before_definition, sort_nodes},
    {codes::unused_node, remove_dead_code},
    {codes::unused_initializer, remove_dead_code},
    {codes::unused_function, remove_dead_code},
    {codes::unused_input, remove_unused_input},
});

/// Renames the one node that has a taken name, or all of them.
void rename_each_node(Fixing& fix) {
  rename_all_nodes(fix);
  if (fix.offered.empty()) rename_node(fix);
}

/// One stale size is in the declarations of all that follows it, of which only the first has a diagnostic.
void declare_inner_as_inferred(Fixing& fix) {
  if (fix.snapshot.inference().is_bound) return;
  size_t count = 0;
  for (const Value* value : fix.snapshot.inference().misdeclared) {
    if (value->is_output || value->producer == nullptr) continue;
    mend_declaration(fix, *value);
    ++count;
  }
  fix.offer(fmt::format("Declare {} as inferred", count_of(count, "inner value")));
}

/// Gives the fix of a fault that is safe to make unseen, or null. Callers rely on what an output declares, so
/// there the node may be what is wrong.
auto safe_fix_of(const Snapshot& snapshot, const Diagnostic& fault) -> void (*)(Fixing&) {
  if (fault.code == codes::use_before_definition) return sort_nodes;
  if (fault.code == codes::duplicate_node_name) return rename_each_node;
  if (fault.code == codes::attribute_is_input) return pass_as_input;
  if (fault.workaround.wide != 0 && is_lossless(fault.workaround)) return cast_around;
  const bool is_of_declaration = fault.code == codes::declared_shape || fault.code == codes::declared_type ||
                                 fault.code == codes::fixed_dimension;
  const Value* value =
      is_of_declaration ? snapshot.index().value_of({fault.part.owner, Role::Name}) : nullptr;
  return value != nullptr && !value->is_output && value->producer != nullptr ? declare_inner_as_inferred
                                                                             : nullptr;
}

/// Gives the safe fixes of some faults as one set of changes. A fix that meets another is left for later.
ChangeSet safe_changes(const Snapshot& snapshot, std::span<const Diagnostic> faults,
                       std::vector<std::string>& titles) {
  ChangeSet all;
  absl::flat_hash_set<void (*)(Fixing&)> made;
  absl::flat_hash_set<std::string> names;
  Trials trials(snapshot);
  for (const Diagnostic& fault : faults) {
    const auto make = safe_fix_of(snapshot, fault);
    const bool is_of_one_node = make == pass_as_input || make == cast_around;
    const Node* node = is_of_one_node ? snapshot.index().node_at(fault.part) : nullptr;
    if (make == nullptr || (is_of_one_node ? all.is_edited(*node) : !made.insert(make).second)) continue;
    Fixing fix{snapshot, fault, trials, &names};
    make(fix);
    if (!fix.offered.empty() && all.merge(std::move(fix.offered.front().changes)))
      titles.push_back(fix.offered.front().title);
  }
  return all;
}

}  // namespace

std::string Fixing::fresh_name(const std::string& stem) const {
  for (int count = 1;; ++count) {
    std::string name = count == 1 ? stem : fmt::format("{}_{}", stem, count);
    const auto has_it = [&](const Scope& scope) { return scope.names.contains(name); };
    if (std::ranges::none_of(snapshot.index().scopes(), has_it) &&
        (new_names == nullptr || new_names->insert(name).second))
      return name;
  }
}

std::vector<Fix> FixFinder::fixes_of(const Diagnostic& fault) {
  Fixing fixing{snapshot_, fault, trials_};
  for (const FixEntry& entry : fixes) {
    if (entry.code != fault.code || (entry.needs_suggestion && fault.suggestion.empty())) continue;
    if (!entry.is_whole() || offered_.insert(entry.make).second) entry.make(fixing);
    fixing.changes = {};
  }
  return std::move(fixing.offered);
}

std::unique_ptr<const Snapshot> with_changed_model(const Snapshot& snapshot, ChangeSet changes) {
  Model model = changed_copy(snapshot.model(), std::move(changes));
  if (model.proto().SerializeAsString() == snapshot.model().proto().SerializeAsString()) return nullptr;
  return std::make_unique<const Snapshot>(
      source_of(std::move(model)),
      AnalysisOptions{.bindings = snapshot.bindings(), .registry = snapshot.shared_registry()});
}

bool has_safe_fix(const Snapshot& snapshot, const Diagnostic& fault) {
  return safe_fix_of(snapshot, fault) != nullptr;
}

std::unique_ptr<const Snapshot> with_safe_fixes(const Snapshot& snapshot, const FindFaults& find_faults,
                                                std::vector<std::string>& titles, MakeChanges make) {
  // A fix may bring out a fault that another fix mends, but not many times over.
  constexpr int most_rounds = 10;
  std::unique_ptr<const Snapshot> fixed;
  for (int round = 0; round < most_rounds; ++round) {
    const Snapshot& last = fixed ? *fixed : snapshot;
    std::vector<std::string> more;
    ChangeSet changes = safe_changes(last, find_faults(last), more);
    auto next = more.empty() ? nullptr : make(last, std::move(changes));
    if (!next) break;
    std::ranges::move(more, std::back_inserter(titles));
    fixed = std::move(next);
  }
  return fixed;
}

}  // namespace onnx_lsp
