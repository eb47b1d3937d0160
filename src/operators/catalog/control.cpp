// Operators that run a subgraph.

#include <algorithm>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using FactsList = std::vector<Facts>;

/// A loop with no more trips than this is followed trip by trip.
constexpr std::int64_t most_unrolled = 16;

Facts scalar(int dtype, const Dim& value) {
  Facts facts = Facts::tensor(dtype, Dims());
  facts.contents = std::make_shared<Dims>(1, value);
  return facts;
}

bool is_true(const Facts& condition) { return condition.contents && *condition.contents == Dims{1}; }

void require_count(const Scope& body, std::string_view noun, size_t found, std::int64_t wanted) {
  if (std::cmp_equal(found, wanted)) return;
  throw Fault(codes::subgraph_signature,
              fmt::format("{} has {}, and needs {} here", quote(body.attribute->name()),
                          count_of(found, noun), wanted));
}

/// Before IR version 4, a subgraph lists its initializers after the inputs that it is given.
void require_inputs(const Scope& body, std::int64_t wanted) {
  size_t count = body.inputs.size();
  while (std::cmp_greater(count, wanted) && body.inputs[count - 1] != nullptr &&
         body.inputs[count - 1]->initializer != nullptr)
    --count;
  require_count(body, "input", count, wanted);
}

void require_same_type(const Facts& a, const Facts& b, const std::string& what) {
  if (!a.has_type() || !b.has_type() || schema_type(a) == schema_type(b)) return;
  throw Fault(codes::branch_mismatch, fmt::format("{}: {} and {}", what, describe(a), describe(b)));
}

void if_(NodeFacts& node) {
  const Dim condition = node.scalar(0);
  const auto branch = [&](std::string_view name, int taken_on) {
    const Scope& body = node.body(name);
    require_inputs(body, 0);
    require_count(body, "output", body.outputs.size(), node.output_count());
    return node.evaluator.run(body, {},
                              condition == taken_on       ? Pass::Taken
                              : condition == 1 - taken_on ? Pass::Dead
                                                          : Pass::Possible);
  };
  const FactsList on = branch("then_branch", 1);
  const FactsList off = branch("else_branch", 0);
  for (int output = 0; output < node.output_count(); ++output) {
    require_same_type(
        on[output], off[output],
        fmt::format("the branches give different types for {}", quote(node.node.proto->output(output))));
    Facts facts = condition == 1 ? on[output] : condition == 0 ? off[output] : join(on[output], off[output]);
    if (facts.kind == Kind::Unknown) facts.kind = std::max(on[output].kind, off[output].kind);
    if (facts.dtype == 0) facts.dtype = std::max(on[output].dtype, off[output].dtype);
    node.set(output, std::move(facts));
  }
}

Facts stacked(const NodeFacts& node, Facts item, const Dim& count, std::int64_t axis = 0) {
  if (item.shape)
    item.shape->insert(item.shape->begin() + node.axis(axis, static_cast<int>(item.shape->size()) + 1),
                       count);
  return item.without_contents();
}

/// Widens `state` until it holds at the start of every iteration. `step` gives the next state first.
template <class Step>
void widen(FactsList& state, const Step& step) {
  constexpr int most_rounds = 6;
  for (int round = 0; round < most_rounds; ++round) {
    const FactsList next = step(state);
    bool is_stable = true;
    for (size_t at = 0; at < state.size(); ++at) {
      Facts joined = join(state[at], next[at]);
      // A carried value keeps its type, whether or not the body shows it.
      fill_unknowns(joined, Facts{.kind = state[at].kind, .dtype = state[at].dtype});
      is_stable &= same_claims(joined, state[at]);
      state[at] = std::move(joined);
    }
    if (is_stable) return;
  }
  for (Facts& each : state) each = {.kind = each.kind, .dtype = each.dtype};
}

class LoopRule {
 public:
  explicit LoopRule(NodeFacts& node)
      : node_(node), body_(node.body("body")), carried_(std::max(node.input_count() - 2, 0)) {
    require_inputs(body_, carried_ + 2);
    require_count(body_, "output", body_.outputs.size(), std::max(node.output_count(), carried_) + 1);
    for (int at = 0; at < carried_; ++at) {
      fill_unknowns(first_.emplace_back(node.input(at + 2)), node.evaluator.declared_input(body_, at + 2));
    }
  }

  void apply() {
    FactsList state = first_;
    widen(state, [&](const FactsList& current) { return step(current, {}, Pass::Trial); });
    step(state, {}, Pass::Trial);
    const bool runs_to_end = node_.has(0) && (!node_.has(1) || is_true(node_.input(1))) && goes_on_;
    const Dim trips =
        runs_to_end && node_.scalar(0).is_known() ? max(node_.scalar(0), 0) : node_.new_symbol("iterations");
    const FactsList precise = at_most(1, trips) && trips.integer() && at_most(trips, most_unrolled) &&
                                      node_.evaluator.has_time(node_.node)
                                  ? unroll(trips.integer().value_or(0))
                                  : extrapolate(state, trips);
    // This pass comes last, so that the body's values are left as they are in any iteration.
    const bool starts =
        (!node_.has(0) || at_most(1, node_.scalar(0))) && (!node_.has(1) || is_true(node_.input(1)));
    const FactsList last = step(state, {}, starts ? Pass::Iteration : Pass::PossibleIteration);
    for (int output = 0; output < node_.output_count(); ++output) {
      if (output < carried_ && first_[output].kind != Kind::Optional) {
        require_same_type(
            first_[output], last[output],
            fmt::format("the body changes the type of {}", quote(node_.node.proto->input(output + 2))));
      }
      Facts facts = std::cmp_less(output, precise.size()) ? precise[output] : last[output];
      // What starts as an optional may be carried on as its content.
      if (output < carried_ && first_[output].kind == Kind::Optional && last[output].kind != Kind::Optional)
        facts = last[output].mapped([](const Dim&) { return Dim(); });
      node_.set(output, output < carried_ ? std::move(facts) : stacked(node_, std::move(facts), trips));
    }
  }

 private:
  /// Infers one iteration, and gives the next state followed by the scan outputs.
  FactsList step(const FactsList& state, const Dim& iteration, Pass pass) {
    FactsList inputs{scalar(TensorProto::INT64, iteration), scalar(TensorProto::BOOL, 1)};
    // Runtimes pass the iteration number and the condition as scalars or as one-element vectors, as the body
    // declares them.
    for (size_t at = 0; at < 2; ++at) {
      const Facts declared = node_.evaluator.declared_input(body_, at);
      if (declared.shape && small_count(*declared.shape) == 1) inputs[at].shape = declared.shape;
    }
    inputs.insert(inputs.end(), state.begin(), state.end());
    FactsList outputs = node_.evaluator.run(body_, inputs, pass);
    goes_on_ = is_true(outputs.front());
    outputs.erase(outputs.begin());
    return outputs;
  }

  FactsList unroll(std::int64_t trips) {
    FactsList result = step(first_, 0, Pass::Trial);
    for (std::int64_t trip = 1; trip < trips; ++trip) {
      FactsList next = step(FactsList(result.begin(), result.begin() + carried_), trip, Pass::Trial);
      for (size_t at = carried_; at < next.size(); ++at) next[at] = join(next[at], result[at]);
      result = std::move(next);
    }
    return result;
  }

  static Dim* size_at(Facts& facts, size_t place) {
    if (facts.kind == Kind::Sequence) return place == 0 ? &facts.length : nullptr;
    return facts.shape && place < facts.shape->size() ? &(*facts.shape)[place] : nullptr;
  }

  /// A size that each iteration adds the same to ends as its first value plus that many additions.
  FactsList extrapolate(const FactsList& state, const Dim& trips) {
    FactsList result = state;
    for (int at = 0; at < carried_; ++at) {
      for (size_t place = 0; size_at(result[at], place) != nullptr && size_at(first_[at], place) != nullptr;
           ++place) {
        if (size_at(result[at], place)->is_known() || !node_.evaluator.has_time(node_.node)) continue;
        const Dim before = Dim::symbol(fmt::format("loop {} size", node_.node.id), 0);
        FactsList probe = state;
        *size_at(probe[at], place) = before;
        FactsList next = step(probe, {}, Pass::Trial);
        const Dim growth = size_at(next[at], place) != nullptr ? *size_at(next[at], place) - before : Dim();
        const auto symbols = growth.symbols();
        if (std::ranges::find(symbols, before) == symbols.end())
          *size_at(result[at], place) = *size_at(first_[at], place) + growth * trips;
      }
    }
    return result;
  }

  NodeFacts& node_;
  const Scope& body_;
  int carried_;
  FactsList first_;
  bool goes_on_ = false;
};

void scan(NodeFacts& node) {
  // Opset 8 has the sequence lengths first, and a batch axis before each value's own.
  const int skipped = node.version() < 9 ? 1 : 0;
  const Scope& body = node.body("body");
  const int count = node.input_count() - skipped;
  const std::int64_t scanned = node.positive("num_scan_inputs");
  if (scanned > count)
    node.reject("num_scan_inputs", "'num_scan_inputs' is {}, and the node has {}", scanned,
                count_of(count, "input"));
  const int carried = count - static_cast<int>(scanned);
  require_inputs(body, count);
  require_count(body, "output", body.outputs.size(), std::max(node.output_count(), carried));
  const Integers input_axes = node.integers("scan_input_axes", scanned, 0, -max_rank);
  const Integers output_axes =
      node.integers("scan_output_axes", std::max(node.output_count() - carried, 0), 0, -max_rank);

  Dim length;
  FactsList inputs;
  for (int at = 0; at < count; ++at) {
    Facts& facts = inputs.emplace_back(node.input(at + skipped).without_contents());
    const auto remove = [&](std::int64_t axis) {
      const auto* place =
          facts.shape->begin() + node.axis(axis, static_cast<int>(facts.shape->size()), "scan_input_axes");
      const Dim size = *place;
      facts.shape->erase(place);
      return size;
    };
    if (facts.shape && skipped == 1) remove(0);
    if (facts.shape && at >= carried)
      length = node.agree(length, remove(input_axes[at - carried]), carried + skipped, at + skipped,
                          "the length to scan");
    fill_unknowns(facts, node.evaluator.declared_input(body, at));
  }
  const auto step = [&](const FactsList& state, Pass pass) {
    std::ranges::copy(state, inputs.begin());
    return node.evaluator.run(body, inputs, pass);
  };
  // The spec has a state keep its shape.
  const FactsList state(inputs.begin(), inputs.begin() + carried);
  const FactsList last = step(state, Pass::Iteration);
  for (int output = 0; output < node.output_count(); ++output) {
    Facts facts = last[output].without_contents();
    if (output < carried) fill_unknowns(facts, state[output]);
    if (output >= carried) facts = stacked(node, facts, length, output_axes[output - carried]);
    node.set(output, skipped == 1 ? stacked(node, facts, node.dim(1, 0)) : facts);
  }
}

void sequence_map(NodeFacts& node) {
  const Scope& body = node.body("body");
  require_inputs(body, node.input_count());
  require_count(body, "output", body.outputs.size(), node.output_count());
  FactsList inputs;
  for (int at = 0; at < node.input_count(); ++at) inputs.push_back(node.input(at).innermost());
  const FactsList outputs = node.evaluator.run(body, inputs, Pass::Iteration);
  for (int at = 0; at < node.output_count(); ++at)
    node.set(at, Facts::container(Kind::Sequence, outputs[at], node.input(0).length));
}

}  // namespace

Operators control_operators() {
  return {
      {.names = "If", .check = [](NodeFacts& node) { require_one_element(node, 0); }, .shape = if_},
      {.names = "Loop", .shape = [](NodeFacts& node) { LoopRule(node).apply(); }},
      {.names = "Scan", .shape = scan},
      {.names = "SequenceMap", .shape = sequence_map},
  };
}

}  // namespace onnx_lsp
