#include <absl/strings/match.h>

#include "onnx_lsp/deploy/questions.h"
#include "onnx_lsp/deploy/target.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/runtime/probes.h"
#include "onnx_lsp/shapes/endless_shapes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;

/// ONNX Runtime promises to load this opset and those after it.
constexpr int oldest_opset = 7;
/// The search for the newest version that the runtime takes starts no higher than this.
constexpr std::int64_t highest_version_tried = 64;

/// The dtypes that may stand in for one that has no kernel, from the least harm to the most.
std::vector<int> stand_ins(int dtype) {
  if (is_float(dtype)) return dtype == T::FLOAT ? std::vector<int>() : std::vector<int>{T::FLOAT};
  if (dtype == T::BOOL) return {T::UINT8, T::INT32, T::INT64};
  if (!is_integer(dtype)) return {};
  if (bit_width(dtype) < bit_width(T::INT32)) return {T::INT32, T::INT64};
  return {dtype == T::INT64 ? T::INT32 : T::INT64};
}

/// Gives the operator whose kernel a message of the runtime's says is missing, or an empty text.
std::string operator_in_refusal(const std::string& refusal) {
  for (const std::string_view lead :
       {"Could not find an implementation for ", "Failed to find kernel for "}) {
    const size_t found = refusal.find(lead);
    if (found != std::string::npos)
      return refusal.substr(found + lead.size(), refusal.find('(', found) - found - lead.size());
  }
  return "";
}

bool is_of_unknown_operator(const std::string& refusal) {
  return absl::StrContains(refusal, "is not a registered function/op") ||
         absl::StrContains(refusal, "No Op registered for");
}

/// Lists the dtypes of a graph's inputs and outputs, each once.
std::vector<int> dtypes_of(const GraphProto& graph) {
  std::vector<int> found;
  for (const auto* values : {&graph.input(), &graph.output()}) {
    for (const auto& value : *values) {
      const int dtype = facts_of(value.type(), [](const std::string&) { return Dim(); }).innermost().dtype;
      if (dtype != 0 && std::ranges::count(found, dtype) == 0) found.push_back(dtype);
    }
  }
  return found;
}

class TargetCheck {
 public:
  TargetCheck(const Snapshot& snapshot, Target& target, const ShouldStop& should_stop)
      : snapshot_(snapshot),
        model_(snapshot.model().proto()),
        target_(target),
        should_stop_(should_stop),
        weights_(snapshot.model()) {}

  Diagnostics run() {
    check_header();
    infer(snapshot_.index(), {.bindings = snapshot_.bindings(),
                              .should_stop = should_stop_,
                              .registry = snapshot_.shared_registry(),
                              .observe = std::bind_front(&TargetCheck::check_node, this)});
    check_optimizer();
    return std::move(found_);
  }

 private:
  std::optional<std::string> ask(const onnx::ModelProto& model,
                                 Target::Placing placing = Target::Placing::Anywhere) {
    if (should_stop_ && should_stop_()) throw Cancelled();
    return target_.refusal_of(model, placing);
  }

  /// Gives the newest version up to `version` whose model the runtime loads, or 0 if there is none.
  template <class Make>
  std::int64_t newest_taken(std::int64_t version, const Make& model_at) {
    while (version > 0 && ask(model_at(version))) version = std::min(version - 1, highest_version_tried);
    return version;
  }

  /// The nodes are then asked about at versions that the runtime takes, so that one fault hides no other.
  void check_header() {
    ir_version_ = newest_taken(model_.ir_version(),
                               [](std::int64_t version) { return header_model(version, "", oldest_opset); });
    if (ir_version_ > 0 && ir_version_ < model_.ir_version())
      found_.push_back({codes::target_version,
                        fmt::format("{} takes IR versions up to {}, and the model has {}", target_.name(),
                                    ir_version_, model_.ir_version()),
                        {&model_, Role::Header}});
    ir_version_ = std::max(ir_version_, first_ir_with_defaults);
    if (model_.opset_import().empty())
      found_.push_back({codes::target_version,
                        target_.name() + " needs an opset_import, and the model has none",
                        {&model_, Role::Header}});
    for (const auto& opset : model_.opset_import()) {
      const std::string domain(canonical_domain(opset.domain()));
      const std::int64_t taken = opset_taken(domain, opset.version());
      if (taken == opset.version()) continue;
      found_.push_back(
          {.code = codes::target_version,
           .message = fmt::format("{} takes opsets{} up to {}, and the model has {}", target_.name(),
                                  domain.empty() ? "" : " of " + quote(domain), taken, opset.version()),
           .part = {&opset, Role::Opset},
           .workaround = {.opset = domain.empty() ? static_cast<int>(taken) : 0}});
    }
  }

  /// The optimiser works on several nodes at once, so a model whose nodes all load may still fail in it.
  void check_optimizer() {
    const auto is_error = [](const Diagnostic& each) { return each.severity == Severity::Error; };
    if (std::ranges::any_of(found_, is_error) || std::ranges::any_of(snapshot_.diagnostics(), is_error) ||
        find_endless_shape(snapshot_.index(), snapshot_.inference()) != nullptr)
      return;
    if (const auto refusal = target_.refusal_by_optimizer(snapshot_, should_stop_))
      found_.push_back(
          {codes::target_limit,
           fmt::format("{} refuses the model in a default session, though not with its optimiser off: {}",
                       target_.name(), *refusal),
           {&model_, Role::Header}});
  }

  std::int64_t opset_taken(const std::string& domain, std::int64_t opset) {
    // The runtime has limits only for the domains that it knows.
    if (!domain.empty() && !domain.starts_with("ai.onnx") && !domain.starts_with("com.m")) return opset;
    const auto [known, is_new] = opsets_taken_.try_emplace({domain, opset});
    if (is_new)
      known->second = newest_taken(
          opset, [&](std::int64_t version) { return header_model(ir_version_, domain, version); });
    return known->second;
  }

  void check_node(const Application& applied) {
    const Node& node = applied.node;
    const Node& blamed = applied.call != nullptr ? *applied.call : node;
    const std::string& op = node.proto->op_type();
    // A Constant becomes an initializer, and an EPContext makes a provider load the program that it holds.
    if (is_broken(*node.proto) || !node.opset || !applied.attributes || op == "Constant" ||
        op == "EPContext" || snapshot_.has_error(node) || snapshot_.has_error(blamed) ||
        (node.record != nullptr && node.record->declared_at))
      return;
    const auto [known, is_new] = verdicts_.try_emplace(
        likeness_of(applied, target_.has_providers() ? Detail::Constants : Detail::Types));
    if (is_new) known->second = judge(applied);
    if (!known->second) return;
    Diagnostic fault = *known->second;
    if (!reported_.insert({&blamed, fault.message}).second) return;
    fault.part = {blamed.proto, Role::Operator};
    if (applied.call != nullptr) {
      fault.related = {{{node.proto, Role::Operator}, fault.message}};
      fault.message =
          fmt::format("in {}, {}: {}", quote(node.scope->root().path()), node.label(), fault.message);
      fault.workaround = {.opset = fault.workaround.opset};
    }
    found_.push_back(std::move(fault));
  }

  /// Makes the model of a node, in which its own domain is the first to be imported.
  std::optional<onnx::ModelProto> question(const Application& applied, Detail detail) {
    auto model = node_model(applied, detail, weights_);
    if (!model) return model;
    model->set_ir_version(ir_version_);
    const auto import = [&](const std::string& domain, std::int64_t version) {
      auto& opset = *model->add_opset_import();
      opset.set_domain(domain);
      opset.set_version(opset_taken(domain, version));
    };
    const std::string& domain = model->graph().node(0).domain();
    import(domain, *applied.node.opset);
    if (!domain.empty()) import("", imported_version(*applied.node.scope->opsets, "").value_or(oldest_opset));
    return model;
  }

  std::optional<Diagnostic> judge(const Application& applied) {
    const Node& node = applied.node;
    const auto plain = question(applied, Detail::Types);
    if (!plain) return std::nullopt;
    // Past the runtime's newest opset, a node that has changed since is not the node that it would be asked
    // about.
    const auto* older =
        snapshot_.registry()
            .find(node.proto->domain(), node.proto->op_type(), plain->opset_import(0).version())
            .schema;
    if (older != nullptr && older != node.schema) return std::nullopt;
    const bool has_types = std::ranges::all_of(
        applied.inputs, [](const Facts* each) { return each == nullptr || each->has_type(); });
    std::optional<std::string> off_the_cpu;
    if (target_.has_providers() && has_types && node.bodies.empty()) {
      off_the_cpu = ask(*question(applied, Detail::Constants), Target::Placing::OffTheCpu);
      if (!off_the_cpu) return std::nullopt;
    }
    // The runtime expands some operators to others, and can do so only once it knows their shapes.
    const auto refusal = ask(*plain);
    if (!refusal || !ask(*question(applied, Detail::Shapes)))
      return off_the_cpu ? std::optional(fallback(node, *off_the_cpu)) : std::nullopt;
    if (is_of_unknown_operator(*refusal)) return unknown(node, plain->opset_import(0).version());
    const std::string lacking = operator_in_refusal(*refusal);
    // Any other refusal may be of a type that was made up, or of what stands in for a subgraph.
    if (!has_types || (!node.bodies.empty() && lacking != node.proto->op_type())) return std::nullopt;
    if (!lacking.empty() || absl::StrContains(*refusal, "MLDataType for"))
      return without_kernel(node, *plain, lacking);
    return Diagnostic{codes::target_limit,
                      fmt::format("{} refuses this {}: {}", target_.name(), printable(node.proto->op_type()),
                                  reworded(snapshot_.index(), *refusal))};
  }

  Diagnostic fallback(const Node& node, const std::string& refusal) {
    const bool is_plain = absl::StrContains(refusal, "fallback to CPU EP");
    return {codes::cpu_fallback,
            fmt::format("no chosen provider takes this {}{}", printable(node.proto->op_type()),
                        is_plain ? ", so it runs on the CPU" : ": " + reworded(snapshot_.index(), refusal))};
  }

  Diagnostic unknown(const Node& node, std::int64_t opset) {
    const std::string_view advice =
        node.proto->op_type() == "ATen"
            ? "; the exporter writes it for a PyTorch operator that it cannot translate"
        : node.schema == nullptr ? "; if a library of yours adds it, declare it in the project"
                                 : "";
    return {codes::target_operator,
            fmt::format("{} has no operator {}{}{}", target_.name(), quote(operator_name(*node.proto)),
                        opset < *node.opset ? fmt::format(" in opset {}, its newest", opset) : "", advice)};
  }

  Diagnostic without_kernel(const Node& node, const onnx::ModelProto& model, const std::string& lacking) {
    const std::string op = printable(node.proto->op_type());
    Workaround workaround = other_dtype(node, model);
    workaround.opset = other_opset(node, model);
    std::vector<std::string> ways;
    if (workaround.wide != 0) ways.push_back("for " + dtype_name(workaround.wide));
    if (workaround.opset != 0) ways.push_back(fmt::format("at opset {}", workaround.opset));
    return {.code = codes::target_kernel,
            .message =
                fmt::format("{} has no kernel for {} with {} at opset {}{}{}{}", target_.name(), op,
                            fmt::join(dtypes_of(model.graph()) | std::views::transform(dtype_name), " and "),
                            model.opset_import(0).version(),
                            lacking.empty() || lacking == op
                                ? ""
                                : fmt::format(", nor for the {} that it expands to", printable(lacking)),
                            ways.empty() ? "" : "; it has one ", fmt::join(ways, ", and one ")),
            .workaround = workaround};
  }

  Workaround other_dtype(const Node& node, const onnx::ModelProto& model) {
    // What these nodes compute depends on the dtype itself, and not only on the numbers.
    if (!node.bodies.empty() || node.record == nullptr || node.record->family == Family::Quantization ||
        absl::StrContains(node.proto->op_type(), "Cast") || node.proto->op_type().starts_with("QLinear"))
      return {};
    const auto can_cast = [&](int from, int to) { return !ask(cast_model(model, from, to)); };
    for (const int narrow : dtypes_of(model.graph())) {
      for (const int wide : stand_ins(narrow)) {
        onnx::ModelProto other = model;
        replace_dtype(other, narrow, wide);
        if (!ask(other) && can_cast(narrow, wide) && can_cast(wide, narrow)) return {narrow, wide};
      }
    }
    return {};
  }

  /// Gives the nearest opset that has another version of the operator, which the runtime takes, or else 0.
  int other_opset(const Node& node, onnx::ModelProto model) {
    if (!model.opset_import(0).domain().empty()) return 0;
    const auto own = static_cast<int>(model.opset_import(0).version());
    std::vector<int> opsets;
    for (const auto* schema : snapshot_.registry().history("", node.proto->op_type()))
      opsets.push_back(schema->SinceVersion() > own ? std::max(schema->SinceVersion(), oldest_opset)
                                                    : schema->SinceVersion() - 1);
    std::ranges::sort(opsets, {}, [&](int opset) { return std::abs(opset - own); });
    for (const int opset : opsets) {
      model.mutable_opset_import(0)->set_version(opset);
      if (opset >= oldest_opset && !ask(model)) return opset;
    }
    return 0;
  }

  const Snapshot& snapshot_;
  const onnx::ModelProto& model_;
  Target& target_;
  const ShouldStop& should_stop_;
  WeightReader weights_;
  /// The IR version of the models that the runtime is asked about.
  std::int64_t ir_version_ = 0;
  std::map<std::pair<std::string, std::int64_t>, std::int64_t> opsets_taken_;
  /// The fault of each kind of node, without a place, by the nodes' likeness.
  absl::flat_hash_map<std::string, std::optional<Diagnostic>> verdicts_;
  absl::flat_hash_set<std::pair<const Node*, std::string>> reported_;
  Diagnostics found_;
};

}  // namespace

Diagnostics check_target(const Snapshot& snapshot, Target& target, const ShouldStop& should_stop) {
  // Part of a model does not say its versions, and no runtime loads it as it is.
  if (snapshot.model().is_fragment || snapshot.literals()) return {};
  return TargetCheck(snapshot, target, should_stop).run();
}

}  // namespace onnx_lsp
