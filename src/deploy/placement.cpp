#include "onnx_lsp/deploy/placement.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/rules/functions.h"
#include "onnx_lsp/support/fingerprint.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A diagnostic points to no more of its kind's other nodes than this.
constexpr size_t most_related_nodes = 20;

std::string table_name_of(const Node& node) {
  const std::string_view domain = canonical_domain(node.proto->domain());
  return domain.empty() ? node.proto->op_type() : fmt::format("{}.{}", domain, node.proto->op_type());
}

/// Lists all that a condition can see of a node, as numbers.
void list_traits(const Node& node, const Inference& inference, std::vector<std::uint64_t>& traits) {
  const auto add = [&](auto... numbers) { (traits.push_back(static_cast<std::uint64_t>(numbers)), ...); };
  add(reinterpret_cast<std::uintptr_t>(node.schema), node.opset.value_or(0), node.inputs.size());
  if (node.schema == nullptr) add(fingerprint(node.proto->domain(), node.proto->op_type()));
  for (const Values* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      add(value == nullptr ? 0 : value->is_constant() ? 1 : value->is_output ? 2 : 3);
      if (value == nullptr) continue;
      const Facts& facts = inference.of(*value);
      add(facts.kind, facts.dtype, facts.shape ? facts.shape->size() + 1 : 0,
          facts.contents ? facts.contents->size() + 1 : 0);
      // No condition can name a symbol, so one formula is as good as another.
      for (const Dims* sizes : {facts.shape ? &*facts.shape : nullptr, facts.contents.get()}) {
        for (size_t at = 0; sizes != nullptr && at < sizes->size(); ++at)
          add((*sizes)[at].integer().value_or(INT64_MIN));
      }
      for (size_t at = 0; facts.reals && at < facts.reals->size(); ++at)
        add(std::bit_cast<std::uint64_t>((*facts.reals)[at].number().value_or(NAN)));
    }
  }
  for (const AttributeProto& each : node.proto->attribute())
    add(fingerprint(each.name(), each.i(), each.f(), each.s(), each.ints(), each.floats(),
                    each.ref_attr_name()));
}

/// Computes the conditions of a table for one node.
class NodeEvaluation final : public Evaluation {
 public:
  NodeEvaluation(Subject& subject, const Node& node, const RewriteRule& conditions)
      : Evaluation(subject), node_(node), conditions_(conditions) {}

  /// Gives the first condition that is known to fail, or null.
  const RuleTerm* failed() {
    for (const auto& each : std::span(conditions_.pattern->arguments).subspan(1)) {
      seen_.clear();
      condition_ = each.term->text;
      if (evaluate(*each.term).truth() == false && !is_about_absent()) return each.term;
    }
    return nullptr;
  }

  /// Says what the node has in the place of each name of the condition that failed.
  [[nodiscard]] std::string findings() const {
    std::vector<std::string> words;
    words.reserve(seen_.size());
    for (const auto& [name, datum] : seen_) {
      words.push_back(fmt::format("{} is {}", name,
                                  datum.is_absent()        ? "left out"
                                  : datum.facts != nullptr ? describe(datum.facts->without_contents())
                                                           : datum.text()));
    }
    return fmt::to_string(fmt::join(words, ", "));
  }

 private:
  Datum look_up(int slot) override {
    const std::string_view name = conditions_.variables[slot].name;
    return seen_[name] = argument(name);
  }
  /// A limit on what a node leaves out does not concern it.
  [[nodiscard]] bool is_about_absent() const {
    return std::ranges::any_of(seen_, [&](const auto& each) {
      return each.second.is_absent() && !absl::StrContains(condition_, fmt::format("given({})", each.first));
    });
  }
  Datum build(const RuleTerm& /*term*/) override { return Datum::unknown(); }

  [[nodiscard]] Datum argument(std::string_view name) const {
    if (name == "opset") return Datum::of(Dim(node_.opset.value_or(0)));
    if (name == "result") return subject_.datum_of(result_of(node_));
    if (const auto* given = find_attribute(node_.proto->attribute(), name))
      return given->ref_attr_name().empty() ? Datum::of(*given) : Datum::unknown();
    if (node_.schema == nullptr) return Datum::unknown();
    // Names such as `B` and `b` may both be there, so one that is spelt exactly comes first.
    for (const bool is_exact : {true, false}) {
      for (const auto& [formal, values] :
           {std::pair(&node_.schema->inputs(), &node_.inputs), {&node_.schema->outputs(), &node_.outputs}}) {
        const auto found = std::ranges::find_if(*formal, [&](const auto& each) {
          return is_exact ? each.GetName() == name : is_role(each.GetName(), name);
        });
        if (found != formal->end()) return subject_.datum_of(value_at(*values, found - formal->begin()));
      }
    }
    const auto declared = node_.schema->attributes().find(std::string(name));
    return declared != node_.schema->attributes().end() && declared->second.default_value.has_type()
               ? Datum::of(declared->second.default_value)
               : Datum();
  }

  const Node& node_;
  const RewriteRule& conditions_;
  std::string_view condition_;
  std::map<std::string_view, Datum> seen_;
};

/// Why one table does not take one node.
struct Objection {
  Code code;
  /// Whether the table leaves no doubt.
  bool is_plain = true;
  /// What the target needs, or empty if it takes no node of the operator. What the node has follows.
  std::string need;
  std::string findings;
};

std::optional<Objection> objection_to(const Node& node, const TargetTable& table, Subject& subject,
                                      bool is_data) {
  const auto entries = table.entries_of(table_name_of(node));
  if (entries.empty())
    return Objection{codes::target_operator, table.evidence != TargetTable::Evidence::Published};
  std::optional<Objection> doubt;
  for (const TargetTable::Entry* entry : entries) {
    const RewriteRule* conditions = table.conditions_of(*entry);
    if (conditions == nullptr) continue;
    NodeEvaluation evaluation(subject, node, *conditions);
    const RuleTerm* failed = evaluation.failed();
    if (failed == nullptr) continue;
    // A target may work out shapes and constants as it loads a model, without the kernels that a table is
    // about. It must still be able to read their nodes.
    if (!is_data && failed->kind != RuleTerm::Kind::Literal && !failed->text.starts_with("given(")) continue;
    Objection found{codes::target_operator, !entry->is_doubt};
    if (failed->kind != RuleTerm::Kind::Literal) {
      found.need = printable(failed->text);
      absl::RemoveExtraAsciiWhitespace(&found.need);
      found.findings = evaluation.findings();
      found.code = absl::StrContains(found.need, "dtype(") || absl::StrContains(found.need, "opset")
                       ? codes::target_kernel
                       : codes::target_limit;
    }
    if (found.is_plain) return found;
    if (!doubt) doubt = std::move(found);
  }
  return doubt;
}

std::string by_evidence(const TargetTable& table) {
  return table.evidence == TargetTable::Evidence::Published
             ? fmt::format("by the published table of version {}, ", table.version)
             : "";
}

Misfit misfit_of(const Node& node, const TargetTable& table, const Objection& objection, bool is_fallback) {
  const std::string op = printable(table_name_of(node));
  const std::string what =
      objection.need.empty()
          ? fmt::format("{} {}{}",
                        objection.is_plain || is_fallback                    ? "has no"
                        : table.evidence == TargetTable::Evidence::Published ? "does not list"
                                                                             : "may refuse this",
                        op, is_fallback ? ", so this runs on the CPU" : "")
          : fmt::format("{} this {}{}, since it needs `{}`",
                        is_fallback          ? "leaves"
                        : objection.is_plain ? "refuses"
                                             : "may refuse",
                        op, is_fallback ? " to the CPU" : "", objection.need);
  return {.code = is_fallback ? codes::cpu_fallback : objection.code,
          .severity = is_fallback || !objection.is_plain ? Severity::Warning : Severity::Error,
          .message = fmt::format("{}{} {}", by_evidence(table), table.name, what),
          .needs_sizes = absl::StrContains(objection.need, "fixed(")};
}

void add_header_misfits(const Index& index, const Inference& inference, const TargetTable& table,
                        std::vector<Misfit>& found) {
  const onnx::ModelProto& model = index.model().proto();
  const auto check = [&](std::string_view what, const VersionSpan& span, std::int64_t version, Part part) {
    if (span.has(version)) return;
    found.push_back(
        {.code = codes::target_version,
         .severity = table.evidence == TargetTable::Evidence::Published ? Severity::Warning : Severity::Error,
         .message = fmt::format("{}{} takes the {} {} to {}, and the model has {}", by_evidence(table),
                                table.name, what, span.first, span.last, version),
         .part = part});
  };
  check("IR versions", table.ir_versions, model.ir_version(), {&model, Role::Header});
  for (const auto& each : model.opset_import()) {
    if (canonical_domain(each.domain()).empty())
      check("opsets", table.opsets, each.version(), {&each, Role::Opset});
  }
  for (const Value* input : index.main().inputs) {
    if (!table.needs_fixed_sizes || input == nullptr || !is_used(input)) continue;
    if (const auto& shape = inference.of(*input).shape; shape && as_integers(*shape)) continue;
    found.push_back(
        {.code = table.falls_back ? codes::cpu_fallback : codes::target_limit,
         .severity = table.falls_back ? Severity::Warning : Severity::Error,
         .message = fmt::format("{}{} needs fixed sizes, and the input {} is {}", by_evidence(table),
                                table.name, quote(input->name), describe(inference.of(*input))),
         .part = input->definition(),
         .needs_sizes = true});
  }
}

}  // namespace

bool Misfit::is_fallback() const { return code == codes::cpu_fallback; }

std::string Misfit::summary() const {
  return nodes.size() > 1
             ? fmt::format("{}; the model has {} like it", message, count_of(nodes.size(), "node"))
             : message;
}

NodeKinds::NodeKinds(const Index& index, const Inference& inference)
    : index_(index), inference_(inference), is_data_(find_data_nodes(index)) {
  absl::flat_hash_map<Fingerprint, size_t> places;
  std::vector<std::uint64_t> traits;
  for (const Node& node : index.nodes()) {
    // A Constant becomes an initializer, and the nodes of a function are judged where they stand.
    if (is_broken(*node.proto) || !node.opset || node.callee != nullptr || is_op(&node, "Constant")) continue;
    traits.assign({is_data_[node.id]});
    list_traits(node, inference, traits);
    const Fingerprint kind =
        with_bytes(0, {reinterpret_cast<const char*>(traits.data()), traits.size() * sizeof(std::uint64_t)});
    const auto [place, is_new] = places.try_emplace(kind, kinds_.size());
    (is_new ? kinds_.emplace_back() : kinds_[place->second]).push_back(&node);
  }
}

std::vector<Misfit> NodeKinds::misfits(const TargetTable& table) const {
  std::vector<Misfit> found;
  add_header_misfits(index_, inference_, table, found);
  Subject subject(index_, inference_, false);
  const auto cpu = table.falls_back && table.evidence == TargetTable::Evidence::Measured
                       ? built_in_target("cpu")
                       : nullptr;
  absl::flat_hash_map<std::string, size_t> places;
  for (const std::vector<const Node*>& nodes : kinds_) {
    const Node& node = *nodes.front();
    const bool is_data = is_data_[node.id];
    auto objection = objection_to(node, table, subject, is_data);
    if (!objection || (node.record != nullptr && node.record->declared_at && objection->need.empty()))
      continue;
    auto of_cpu = cpu ? objection_to(node, *cpu, subject, is_data) : std::nullopt;
    const bool is_fallback = table.falls_back && !of_cpu && (cpu || node.schema != nullptr);
    // The runtime keeps shape arithmetic on the CPU by choice, and drops a node that only passes its input
    // on.
    const bool is_dropped =
        is_op(&node, "Dropout Identity") && result_of(node) != nullptr && !result_of(node)->is_output;
    if (is_fallback && (!is_data || is_dropped)) continue;
    const Objection& reason = of_cpu ? *of_cpu : *objection;
    Misfit misfit = misfit_of(node, table, reason, is_fallback);
    const auto [place, is_new] = places.try_emplace(misfit.message, found.size());
    if (is_new && !reason.findings.empty()) misfit.message += ", and here " + reason.findings;
    std::vector<const Node*>& all =
        (is_new ? found.emplace_back(std::move(misfit)) : found[place->second]).nodes;
    all.insert(all.end(), nodes.begin(), nodes.end());
  }
  for (Misfit& each : found) std::ranges::sort(each.nodes, {}, &Node::id);
  return found;
}

std::vector<Diagnostic> check_tables(const Snapshot& snapshot, const TargetTables& tables, bool is_by_node) {
  // Part of a model does not say its versions.
  if (tables.empty() || snapshot.model().is_fragment || snapshot.literals()) return {};
  const NodeKinds kinds(snapshot.index(), snapshot.inference());
  std::vector<Diagnostic> found;
  for (const auto& table : tables) {
    for (Misfit& misfit : kinds.misfits(*table)) {
      // One fault gives one diagnostic.
      if (std::erase_if(misfit.nodes, [&](const Node* each) { return snapshot.has_error(*each); }) > 0 &&
          misfit.nodes.empty())
        continue;
      Diagnostic fault{misfit.code, is_by_node ? misfit.message : misfit.summary(), misfit.part,
                       misfit.severity};
      fault.workaround.target = table->source;
      for (const Node* node :
           misfit.nodes | std::views::take(is_by_node ? misfit.nodes.size() : 1 + most_related_nodes)) {
        const Part part{node->proto, Role::Operator};
        if (is_by_node && node != misfit.nodes.front()) found.push_back(fault);
        if (is_by_node || node == misfit.nodes.front())
          fault.part = part;
        else
          fault.related.push_back({part, node->label() + " is like it"});
      }
      found.push_back(std::move(fault));
    }
  }
  return found;
}

}  // namespace onnx_lsp
