#include "onnx_lsp/rules/replacement.h"

#include <absl/strings/ascii.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/rules/literals.h"
#include "onnx_lsp/shapes/apply.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Ends an alternative that the opset or the target lacks. The next one is then tried.
struct Unavailable : Unwritable {};

class ReplacementWriter final : public Evaluation {
 public:
  ReplacementWriter(Subject& subject, const RuleMatch& match, Vocabularies vocabularies)
      : Evaluation(subject),
        match_(match),
        slots_(match.slots),
        vocabularies_(vocabularies),
        old_(subject.constants.facts(match.result)) {}

  Replacement run() {
    if (!subject_.constants.holds_at_each_call(*match_.last().scope))
      throw Unwritable{"it is in a function whose calls differ, which must be inlined first"};
    Datum result = known(*match_.rule->replacement);
    if (result.is_absent()) throw Unwritable{"the replacement needs an input that is left out here"};
    if (result.kind != Datum::Kind::Tensor) {
      result = tensor_of(result, old_.dtype, match_.rule->replacement->text);
      if (old_.shape && old_.shape != result.facts->shape)
        result = standard("Expand", {result, Datum::of_sizes(*old_.shape)});
    }
    Replacement made = needed_for(result);
    require_same_type(*result.facts, made);
    return made;
  }

 private:
  using Operand = Replacement::Operand;
  using Arguments = std::vector<NodeArgument>;

  Datum known(const RuleTerm& term) {
    Datum datum = evaluate(term);
    if (datum.kind != Datum::Kind::Unknown) return datum;
    throw Unwritable{fmt::format(
        "`{}` is not known here{}", printable(term.text),
        term.kind == RuleTerm::Kind::Function ? "; signs such as * work on constants and sizes alone" : "")};
  }

  Datum look_up(int slot) override {
    const RuleTerm* formula = match_.rule->variables[slot].formula;
    if (!slots_[slot] && formula != nullptr) slots_[slot] = evaluate(*formula);
    return slots_[slot].value_or(Datum());
  }

  Datum build(const RuleTerm& term) override {
    if (term.kind == RuleTerm::Kind::Operator) return operation(term);
    if (term.kind == RuleTerm::Kind::Guarded) {
      for (const auto& each : std::span(term.arguments).subspan(1)) {
        if (evaluate(*each.term).truth() != true)
          throw Unavailable{{fmt::format("`{}` is not known to hold", printable(each.term->text))}};
      }
      return evaluate(*term.arguments.front().term);
    }
    std::optional<Unavailable> first_lack;
    for (const auto& each : term.arguments) {
      try {
        if (Datum datum = evaluate(*each.term); !datum.is_absent()) return datum;
      } catch (const Unavailable& lack) {
        if (!first_lack) first_lack = lack;
      }
    }
    if (first_lack) throw Unavailable(*first_lack);
    return {};
  }

  [[nodiscard]] std::int64_t opset_of(const std::string& domain) const {
    return imported_version(*match_.last().scope->opsets, domain).value_or(newest_opset(domain).value_or(1));
  }

  [[nodiscard]] OperatorVersion version_of(const RuleTerm& term) const {
    const OperatorVersion version = Registry::built_in()->find(term.domain, term.op, opset_of(term.domain));
    const bool is_known = version.schema != nullptr && !version.schema->Deprecated();
    const Vocabularies needed = term.newest == nullptr || is_runtime_schema(*term.newest)
                                    ? Vocabularies::Named
                                : is_known && is_runtime_schema(*version.schema) ? Vocabularies::Runtime
                                                                                 : Vocabularies::Standard;
    if ((is_known || term.newest == nullptr) && needed <= vocabularies_) return version;
    std::string reason = fmt::format("opset {} has no {}", opset_of(term.domain), term.op);
    for (const auto* later : Registry::built_in()->history(term.domain, term.op)) {
      if (!is_runtime_schema(*later) && !later->Deprecated() && later->SinceVersion() > opset_of(term.domain))
        throw Unavailable{{fmt::format("{}, which came with opset {}", reason, later->SinceVersion())}};
    }
    throw Unavailable{{std::move(reason)}};
  }

  Datum operation(const RuleTerm& term) {
    const OperatorVersion version = version_of(term);
    Arguments arguments;
    for (int at = 0; at < std::ssize(term.arguments); ++at) {
      const RuleTerm::Argument& each = term.arguments[at];
      arguments.push_back({each.name, each.name.empty() ? at : -1, known(*each.term)});
    }
    if (const Datum rest = term.slot >= 0 ? look_up(term.slot) : Datum(); rest.kind == Datum::Kind::Rest) {
      int next = static_cast<int>(std::ranges::count(term.arguments, "", &RuleTerm::Argument::name));
      for (NodeArgument& each : NodeArguments(subject_, *rest.node, rest.term->newest).beyond(*rest.term)) {
        each.position = each.role.empty() ? next++ : -1;
        // What the replacement gives itself outranks the rest.
        arguments.insert(arguments.begin(), std::move(each));
      }
    }
    return add_node(term, version, arguments);
  }

  /// Adds a node of the standard that the replacement needs and does not name.
  Datum standard(const std::string& op, const std::vector<Datum>& inputs, Arguments arguments = {}) {
    const RuleTerm term{.text = op, .op = op, .newest = Registry::built_in()->history("", op).back()};
    for (int at = 0; at < std::ssize(inputs); ++at) arguments.push_back({"", at, inputs[at]});
    return add_node(term, version_of(term), arguments);
  }

  /// A node whose arguments are being put in their places.
  struct Call {
    const RuleTerm& term;
    const onnx::OpSchema* schema;
    std::vector<Datum> inputs;
    std::map<std::string, Datum> attributes;
    std::vector<const Value*> outputs;
    /// The arguments that this version of the operator lacks.
    Arguments misfits;
  };

  static void place(Call& call, const NodeArgument& argument) {
    const onnx::OpSchema* schema = call.schema;
    const std::string_view role =
        argument.position >= 0 ? role_at(schema, call.term.newest, argument.position) : argument.role;
    const int input = role.empty()        ? argument.position
                      : schema != nullptr ? position_of(schema->inputs(), role)
                                          : -1;
    if (input >= 0) {
      call.inputs.resize(std::max<size_t>(call.inputs.size(), input + 1));
      call.inputs[input] = argument.datum;
      return;
    }
    if (schema == nullptr) return void(call.attributes[std::string(role)] = argument.datum);
    for (const auto& each : schema->attributes()) {
      if (is_role(each.first, role)) return void(call.attributes[each.first] = argument.datum);
    }
    const int output = position_of(schema->outputs(), role);
    if (output > 0 && argument.datum.value != nullptr) {
      call.outputs.resize(std::max<size_t>(call.outputs.size(), output + 1));
      call.outputs[output] = argument.datum.value;
    } else if (!argument.datum.is_absent()) {
      call.misfits.push_back({role, -1, argument.datum});
    }
  }

  bool is_default(const Call& call, std::string_view role, const Datum& datum) {
    if (call.schema == nullptr || datum.is_absent()) return datum.is_absent();
    const auto facts_at = [&](size_t at) -> const Facts& {
      return at < call.inputs.size() && call.inputs[at].facts != nullptr ? *call.inputs[at].facts
                                                                         : subject_.constants.facts(nullptr);
    };
    return subject_.are_same(
               datum, default_of(*call.schema, *call.term.newest, role, facts_at(0), facts_at(1))) == true;
  }

  /// A replacement that ends with the operator that its pattern ends with gives all the results of that node.
  void add_other_results(Call& call) {
    const Node& last = match_.last();
    if (&call.term == match_.rule->replacement && call.term.op == last.proto->op_type() &&
        call.schema == last.schema && call.term.output == match_.result->position &&
        last.outputs.size() > 1) {
      call.outputs.assign(last.outputs.begin(), last.outputs.end());
      call.outputs[call.term.output] = nullptr;
    } else if (call.term.op == "Split" && call.term.domain.empty()) {
      const Datum sizes = call.inputs.size() > 1              ? call.inputs[1]
                          : call.attributes.contains("split") ? call.attributes["split"]
                                                              : Datum();
      const auto count =
          call.attributes.contains("num_outputs") ? call.attributes["num_outputs"].numbers : NumberList();
      const std::int64_t parts = count.empty() ? std::ssize(subject_.numbers_of(sizes).numbers)
                                               : count.front().as_size().integer().value_or(0);
      call.outputs.resize(
          std::max<std::int64_t>(std::min<std::int64_t>(parts, most_contents), std::ssize(call.outputs)));
    }
  }

  /// Gives an absent datum if an input that the operator needs is absent.
  Datum add_node(const RuleTerm& term, const OperatorVersion& version, const Arguments& arguments) {
    Call call{term, version.schema};
    call.outputs.resize(std::max(term.output + 1, call.schema != nullptr ? call.schema->min_output() : 1));
    for (const NodeArgument& each : arguments) place(call, each);
    add_other_results(call);
    for (size_t at = 0; at < call.inputs.size() && call.schema != nullptr; ++at) {
      const auto* parameter = parameter_at(call.schema->inputs(), at);
      Datum& input = call.inputs[at];
      if (parameter == nullptr || parameter->GetOption() != onnx::OpSchema::Optional) {
        if (input.is_absent()) return {};
      } else if (input.kind != Datum::Kind::Tensor && is_default(call, parameter->GetName(), input)) {
        input = {};
      }
    }
    while (!call.inputs.empty() && call.inputs.back().is_absent()) call.inputs.pop_back();
    for (const NodeArgument& each : call.misfits) {
      if (!is_default(call, each.role, each.datum))
        throw Unavailable{
            {fmt::format("{} has no {} at opset {}", term.op, quote(each.role), opset_of(term.domain))}};
    }
    Replacement::Step step{.outputs = call.outputs};
    step.proto.set_op_type(term.op);
    if (!term.domain.empty()) step.proto.set_domain(term.domain);
    for (const auto& [name, datum] : call.attributes) {
      const auto* declared = call.schema != nullptr ? &call.schema->attributes().at(name) : nullptr;
      // Some runtimes do not work out a kernel's shape from the weight.
      const bool is_needed = declared == nullptr || declared->required || name == "kernel_shape";
      if (datum.is_absent() || (!is_needed && is_default(call, name, datum))) continue;
      *step.proto.add_attribute() =
          attribute_of(name, datum.kind == Datum::Kind::Tensor ? subject_.numbers_of(datum) : datum,
                       declared != nullptr ? declared->type : AttributeProto::UNDEFINED, old_.dtype);
    }
    std::vector<Datum> inputs = call.inputs;
    for (size_t at = 0; at < inputs.size(); ++at) {
      if (inputs[at].kind != Datum::Kind::Tensor && !inputs[at].is_absent())
        inputs[at] = tensor_of(inputs[at], dtype_for(call.schema, call.inputs, at, old_.dtype), term.text);
    }
    return add_step(std::move(step), version, inputs, term.output);
  }

  Datum add_step(Replacement::Step step, const OperatorVersion& version, const std::vector<Datum>& inputs,
                 int output) {
    for (const Datum& each : inputs)
      step.inputs.push_back(each.result >= 0 ? results_[each.result].operand : Operand{each.value});
    std::vector<Facts> facts =
        version.schema != nullptr ? inferred(step, version, inputs) : std::vector<Facts>();
    facts.resize(step.outputs.size());
    steps_.push_back(std::move(step));
    results_.push_back({{nullptr, static_cast<int>(steps_.size()) - 1, output}, std::move(facts[output])});
    return datum_at(results_.size() - 1);
  }

  [[nodiscard]] Datum datum_at(size_t result) const {
    return {
        .kind = Datum::Kind::Tensor, .result = static_cast<int>(result), .facts = &results_[result].facts};
  }

  [[nodiscard]] std::vector<Facts> inferred(const Replacement::Step& step, const OperatorVersion& version,
                                            const std::vector<Datum>& inputs) const {
    NodeProto proto = step.proto;
    const Value stand_in{.scope = match_.last().scope};
    Node node{.proto = &proto,
              .scope = stand_in.scope,
              .schema = version.schema,
              .record = version.record,
              .opset = opset_of(proto.domain())};
    NodeFacts::Inputs facts;
    for (const Datum& each : inputs) {
      proto.add_input(each.is_absent()        ? ""
                      : each.value != nullptr ? std::string(each.value->name)
                                              : "a new value");
      node.inputs.push_back(each.is_absent() ? nullptr : &stand_in);
      facts.push_back(each.facts);
    }
    for (size_t at = 0; at < step.outputs.size(); ++at) proto.add_output("result");
    node.outputs.assign(step.outputs.size(), &stand_in);
    try {
      std::vector<Facts> outputs = infer_alone(node, facts, *Registry::built_in());
      // The node is about to go, so nothing may name it as the cause of an unknown.
      for (Facts& each : outputs) {
        each = each.mapped([](const Dim& size) { return size.is_known() ? size : Dim(); });
        each.cause = nullptr;
      }
      return outputs;
    } catch (const Fault& fault) {
      throw Unwritable{fmt::format("its {} would not be valid: {}", proto.op_type(), fault.message)};
    }
  }

  /// Makes a Constant of some numbers. Sizes that are formulas are taken from the shapes at hand.
  Datum tensor_of(const Datum& datum, int dtype, std::string_view place) {
    if (!datum.has_numbers())
      throw Unwritable{fmt::format("`{}` needs a value or numbers", printable(place))};
    if (has_formula(datum)) {
      std::vector<Datum> pieces;
      for (const Number& each : datum.numbers) pieces.push_back(size_of(each.as_size(), datum.kind));
      const Datum sizes = pieces.size() == 1 && pieces.front().facts != nullptr
                              ? pieces.front()
                              : standard("Concat", pieces, {{"axis", -1, Datum::of(Dim(0))}});
      return dtype == TensorProto::INT64 ? sizes
                                         : standard("Cast", {sizes}, {{"to", -1, Datum::of(Dim(dtype))}});
    }
    Replacement::Step step{.outputs = {nullptr}};
    step.proto.set_op_type("Constant");
    AttributeProto& value = *step.proto.add_attribute();
    value.set_name("value");
    value.set_type(AttributeProto::TENSOR);
    *value.mutable_t() = constant_of(datum, dtype);
    results_.push_back({{nullptr, static_cast<int>(steps_.size())}, facts_of(value.t())});
    steps_.push_back(std::move(step));
    return datum_at(results_.size() - 1);
  }

  Datum size_of(const Dim& size, Datum::Kind kind) {
    if (size.integer()) return {.kind = kind, .numbers = {size}};
    std::vector<Datum> sources;
    for (const Value* input : match_.inputs()) sources.push_back(subject_.datum_of(input));
    for (size_t at = 0; at < results_.size(); ++at) sources.push_back(datum_at(at));
    for (const Datum& source : sources) {
      const Dims shape = source.facts->shape.value_or(Dims());
      if (const auto axis = std::ranges::find(shape, size) - shape.begin(); axis < std::ssize(shape))
        return standard("Gather", {standard("Shape", {source}), {.kind = kind, .numbers = {Dim(axis)}}});
    }
    throw Unwritable{fmt::format("no value that it reads has the size {}", printable(size.text()))};
  }

  /// Leaves out the steps of the alternatives that were not taken.
  Replacement needed_for(const Datum& result) {
    Replacement made{.source = result.value};
    if (result.value == match_.result) throw Unwritable{"the replacement is the pattern itself"};
    if (result.value != nullptr) made.reads.push_back(result.value);
    std::vector<int> places(steps_.size(), -1);
    const auto keep = [&](const auto& self, Operand& operand) -> void {
      if (operand.value != nullptr) made.reads.push_back(operand.value);
      if (operand.step < 0) return;
      if (places[operand.step] < 0) {
        Replacement::Step& step = steps_[operand.step];
        for (Operand& input : step.inputs) self(self, input);
        std::ranges::copy_if(step.outputs, std::back_inserter(made.taken_over), std::identity());
        places[operand.step] = static_cast<int>(made.steps.size());
        made.steps.push_back(std::move(step));
      }
      operand.step = places[operand.step];
    };
    if (result.result >= 0) {
      keep(keep, results_[result.result].operand);
      made.steps.back().outputs[results_[result.result].operand.output] = match_.result;
    }
    absl::flat_hash_set<const Value*> read(made.reads.begin(), made.reads.end());
    for (const Node* node : match_.sorted_nodes() | std::views::reverse) {
      const bool is_read = std::ranges::any_of(
          node->outputs, [&](const Value* each) { return each != nullptr && read.contains(each); });
      is_read ? read.insert(node->inputs.begin(), node->inputs.end()) : made.unneeded.push_back(node);
    }
    if (read.contains(match_.result)) throw Unwritable{"the replacement reads the result that it replaces"};
    for (const Value* value : made.taken_over) {
      if (value->producer != &match_.last() || value == match_.result) require_movable(*value, made);
    }
    return made;
  }

  /// The value will be made where the match ends, so nothing before that may need it.
  void require_movable(const Value& value, const Replacement& made) const {
    const auto is_unneeded = [&](const Node* node) { return std::ranges::count(made.unneeded, node) > 0; };
    const auto can_wait = [&](const Use& use) {
      return use.node == &match_.last() ||
             ancestor_in(*value.scope, use.node)->position > match_.last().position;
    };
    if (!is_unneeded(value.producer) || value.producer->outputs.size() != 1 || &value == match_.result ||
        std::ranges::count(made.taken_over, &value) > 1 || !std::ranges::all_of(value.uses, can_wait))
      throw Unwritable{
          fmt::format("a new node cannot give {}, which is needed before it", quote(value.name))};
  }

  /// Whether the result could have its shape from an operand that the replacement does not read.
  [[nodiscard]] bool may_have_broadcast(const Replacement& made) const {
    const std::vector<const Value*> inputs = match_.inputs();
    for (const Node* node : made.unneeded) {
      if (!has_trait(node, Trait::Elementwise) || node->inputs.size() < 2) continue;
      for (const Value* input : node->inputs) {
        const auto& shape = subject_.constants.facts(input).shape;
        const auto has_its_rank = [&](const Value* other) {
          const auto& own = subject_.constants.facts(other).shape;
          return other != input && own && own->size() >= shape->size();
        };
        const bool is_harmless = shape && product(*shape) == 1 &&
                                 (shape->empty() || std::ranges::any_of(node->inputs, has_its_rank));
        if (!is_harmless && std::ranges::count(inputs, input) > 0 &&
            std::ranges::count(made.reads, input) == 0)
          return true;
      }
    }
    return false;
  }

  void require_same_type(const Facts& facts, const Replacement& made) const {
    const auto is_known = [](const Facts& each) {
      return each.shape && std::ranges::all_of(*each.shape, &Dim::is_known);
    };
    const auto may_be_equal = [](const Dim& a, const Dim& b) {
      return !a.is_known() || !b.is_known() || equal(a, b);
    };
    if ((facts.kind != old_.kind && facts.kind != Kind::Unknown && old_.kind != Kind::Unknown) ||
        (facts.dtype != old_.dtype && facts.dtype != 0 && old_.dtype != 0) ||
        (facts.shape && old_.shape && !std::ranges::equal(*facts.shape, *old_.shape, may_be_equal)))
      throw Unwritable{
          fmt::format("the replacement is {}, and the result is {}", describe(facts), describe(old_))};
    if ((!is_known(facts) || !is_known(old_)) && may_have_broadcast(made))
      throw Unwritable{"the replacement is not known to have the result's shape"};
  }

  struct Result {
    Operand operand;
    Facts facts;
  };

  const RuleMatch& match_;
  Slots slots_;
  const Vocabularies vocabularies_;
  /// The facts of the result that is replaced.
  const Facts& old_;
  std::vector<Replacement::Step> steps_;
  std::deque<Result> results_;
};

}  // namespace

std::optional<Replacement> replacement_for(Subject& subject, const RuleMatch& match,
                                           Vocabularies vocabularies, std::string& obstacle) {
  try {
    return ReplacementWriter(subject, match, vocabularies).run();
  } catch (const Unwritable& error) {
    obstacle = error.reason;
    return std::nullopt;
  }
}

Repeated<NodeProto> Replacement::spell(const RuleMatch& match,
                                       absl::FunctionRef<std::string(const std::string&)> fresh) const {
  Repeated<NodeProto> nodes;
  const NodeProto& old = *match.last().proto;
  Step passing{.inputs = {{source}}, .outputs = {match.result}};
  passing.proto.set_op_type("Identity");
  const auto all = source != nullptr ? std::span<const Step>(&passing, 1) : std::span(steps);
  for (const Step& step : all) {
    NodeProto& node = *nodes.Add() = step.proto;
    for (const Operand& input : step.inputs)
      node.add_input(input.value != nullptr ? std::string(input.value->name)
                     : input.step >= 0      ? nodes[input.step].output(input.output)
                                            : "");
    for (const Value* output : step.outputs)
      node.add_output(output != nullptr ? std::string(output->name)
                                        : fresh(old.output(0) + "_" + absl::AsciiStrToLower(node.op_type())));
    if (!old.name().empty())
      node.set_name(&step == &all.back() && match.result->position == 0
                        ? old.name()
                        : fresh(old.name() + "_" + node.op_type()));
    *node.mutable_metadata_props() = old.metadata_props();
  }
  return nodes;
}

bool Replacement::leaves_nothing_behind(const RuleMatch& match) const {
  return std::ranges::all_of(unneeded, [&](const Node* node) {
    return std::ranges::all_of(node->outputs, [&](const Value* each) {
      return each == nullptr || each == match.result || std::ranges::count(taken_over, each) > 0 ||
             (each->returns.empty() && match.keeps_inside(*each));
    });
  });
}

}  // namespace onnx_lsp
