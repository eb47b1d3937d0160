// Finds the layers that repeat an earlier one in all but their weights.

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/scaled_integers.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/compact/plan.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/operators/operator.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

/// A section of fewer lines than this reads as quickly as a note that it is a repeat.
constexpr size_t least_repeated_lines = 3;
/// A section is compared with no more than this many earlier ones that have the same lines.
constexpr size_t most_originals = 8;
/// A table of indices that has more bytes than this is not read, and so is equal to no other.
constexpr std::uint64_t largest_table = UINT64_C(16) << 20;

/// Whether a stored input holds indices or a mask. The integers of a quantised layer are weights.
bool is_table(const Node& node, size_t position, int dtype) {
  if (dtype == TensorProto::INT64 || dtype == TensorProto::BOOL) return true;
  const bool is_indices = node.schema != nullptr && position < node.schema->inputs().size() &&
                          node.schema->inputs()[position].GetName() == "indices";
  return dtype == TensorProto::INT32 &&
         (is_indices || (node.record != nullptr && node.record->family == Family::Movement) ||
          node.proto->op_type() == "Cast");
}

size_t hash_of(size_t hash, const Dims& dims) {
  for (const Dim& each : dims) hash = absl::HashOf(hash, each.is_known() ? each.hash() : 0);
  return absl::HashOf(hash, dims.size());
}

/// Hashes a value's type and shape, and the contents of a literal.
size_t hash_of(const Facts& facts, Spelling spelling) {
  if (facts.kind != Kind::Tensor) return absl::HashOf(describe(facts));
  size_t hash = absl::HashOf(facts.dtype, spelling);
  if (facts.shape) hash = hash_of(hash, *facts.shape);
  if (facts.contents && spelling == Spelling::Literal) hash = hash_of(hash, *facts.contents);
  for (const Real& each :
       facts.reals&& spelling == Spelling::Literal ? std::span(*facts.reals) : std::span<const Real>())
    hash = each.number() ? absl::HashOf(hash, *each.number()) : absl::HashOf(hash, each.text());
  return hash;
}

class RepeatFinder {
 public:
  RepeatFinder(const CompactPlan& plan, const std::vector<bool>& faulty, ScopePlan& scope)
      : plan_(plan), faulty_(faulty), scope_(scope), line_hashes_(scope.lines.size()) {}

  void run() {
    // For each line, this is where the longest section that ends before it starts.
    absl::flat_hash_map<size_t, size_t> previous_starts;
    size_t repeated_until = 0;
    for (Section& section : scope_.sections) {
      previous_starts.try_emplace(section.end, section.begin);
      if (section.begin < repeated_until || section.end - section.begin < least_repeated_lines ||
          section.module->layer != nullptr)
        continue;
      Wiring wiring{&section};
      const auto hash = hash_of_section(wiring);
      if (!hash) continue;
      const size_t previous = previous_starts.try_emplace(section.begin, section.begin - 1).first->second;
      std::vector<Wiring>& originals = originals_[*hash];
      const auto original = std::ranges::find_if(
          originals, [&](const Wiring& each) { return is_wired_as(wiring, each, previous); });
      if (original == originals.end()) {
        if (originals.size() < most_originals) originals.push_back(std::move(wiring));
        continue;
      }
      section.original = original->section;
      for (size_t at = 0; at < wiring.inputs.size(); ++at) {
        const Value* input = wiring.inputs[at];
        if (input == original->inputs[at]) {
          section.sources.emplace_back(0, 0);
          continue;
        }
        section.own_inputs.push_back(input);
        const int lines_back = input->producer != nullptr
                                   ? static_cast<int>(section.begin) - plan_.line_of(*input->producer)
                                   : -1;
        section.sources.emplace_back(lines_back, input->producer != nullptr ? input->position : 0);
      }
      repeated_until = section.end;
    }
  }

 private:
  /// A section, with the values that it takes from outside in the order of their first uses.
  struct Wiring {
    const Section* section;
    std::vector<const Value*> inputs;
  };

  size_t hash_of_table(const Value* value) {
    while (value->producer != nullptr && !value->producer->inputs.empty())
      value = value->producer->inputs.front();
    const auto [known, is_new] = tables_.try_emplace(value, absl::HashOf(value));
    const TensorProto* stored = is_new ? stored_tensor(*value) : nullptr;
    try {
      if (stored != nullptr && byte_size(*stored).value_or(0) <= largest_table)
        known->second = absl::HashOf(raw_bytes(weights_.load(*stored)));
    } catch (const Error&) {
      // A table that cannot be read is equal to no other.
      return known->second;
    }
    return known->second;
  }

  /// Whether an input is a scale or a zero point, which counts as a weight even if it is one number.
  [[nodiscard]] bool is_scaling(const Node& node, size_t position) const {
    if (is_quantize_node(&node) || is_dequantize_node(&node)) return position > 0;
    const KnownLayer* layer = plan_.quantized_layer_of(node);
    return layer != nullptr && (layer->is_converter(&node) || is_op(&node, "MatMulInteger ConvInteger"));
  }

  /// Hashes all that a line says, but for its names.
  size_t hash_of_line(size_t line) {
    size_t& hash = line_hashes_[line];
    if (hash != 0) return hash;
    const Node& node = *scope_.lines[line];
    hash =
        absl::HashOf(node.proto->domain(), node.proto->op_type(), node.proto->overload(), node.inputs.size());
    for (const Values* values : {&node.inputs, &node.outputs}) {
      for (size_t at = 0; at < values->size(); ++at) {
        const Value* value = (*values)[at];
        const Spelling spelling = value != nullptr ? plan_.spelling(*value) : Spelling::Name;
        const bool is_parameter = spelling == Spelling::Literal && is_scaling(node, at);
        hash = absl::HashOf(hash, value != nullptr ? hash_of(plan_.inference.of(*value),
                                                             is_parameter ? Spelling::Weight : spelling)
                                                   : 0);
      }
    }
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      const Value* input = node.inputs[at];
      if (input == nullptr || plan_.spelling(*input) != Spelling::Weight) continue;
      const Facts& facts = plan_.inference.of(*input);
      if (is_table(node, at, facts.dtype))
        hash = facts.contents ? hash_of(hash, *facts.contents) : absl::HashOf(hash, hash_of_table(input));
    }
    for (const auto& attribute : node.proto->attribute()) {
      if (attribute.has_t() && display_elements(attribute.t())) {
        hash = absl::HashOf(hash, attribute.name(), display_elements(attribute.t()));
      } else if (!is_at_default(node, attribute)) {
        hash = absl::HashOf(hash, attribute.SerializeAsString());
      }
    }
    return hash;
  }

  /// Hashes a section's lines and how they are joined, and lists its inputs. Returns nothing for a section
  /// that must stay in sight.
  std::optional<size_t> hash_of_section(Wiring& wiring) {
    const Section& section = *wiring.section;
    absl::flat_hash_map<const Value*, size_t> numbers;
    size_t hash = 0;
    for (size_t line = section.begin; line < section.end; ++line) {
      const Node& node = *scope_.lines[line];
      if (faulty_[node.id] || !node.bodies.empty()) return std::nullopt;
      hash = absl::HashOf(hash, hash_of_line(line));
      for (const Value* input : node.inputs) {
        if (input == nullptr || plan_.spelling(*input) != Spelling::Name) continue;
        const int source =
            input->producer != nullptr && input->scope == node.scope ? plan_.line_of(*input->producer) : -1;
        if (std::cmp_greater_equal(source, section.begin)) {
          hash = absl::HashOf(hash, source - section.begin, input->position);
          continue;
        }
        const auto [number, is_new] = numbers.try_emplace(input, numbers.size());
        if (is_new) wiring.inputs.push_back(input);
        hash = absl::HashOf(hash, number->second);
      }
    }
    return hash;
  }

  /// Whether no line outside a section reads the elements of an input.
  [[nodiscard]] bool is_own(const Value& input, const Section& section) const {
    return std::ranges::all_of(input.uses, [&](const Use& use) {
      const Node* user = ancestor_in(*scope_.lines.front()->scope, use.node);
      const int line = user != nullptr ? plan_.line_of(*user) : -1;
      return line < 0 || use.node->proto->op_type() == "Shape" ||
             (std::cmp_greater_equal(line, section.begin) && std::cmp_less(line, section.end));
    });
  }

  /// A repeat may work on what the layer before it gives, and on inputs of its own, such as its cache. If it
  /// takes anything else in the original's place, such as another mask, it is a different layer.
  [[nodiscard]] bool is_wired_as(const Wiring& wiring, const Wiring& original, size_t previous_line) const {
    return std::ranges::equal(wiring.inputs, original.inputs, [&](const Value* ours, const Value* theirs) {
      if (ours == theirs) return true;
      if (ours->producer == nullptr)
        return theirs->producer == nullptr && is_own(*ours, *wiring.section) &&
               is_own(*theirs, *original.section);
      return ours->scope == scope_.lines.front()->scope &&
             std::cmp_greater_equal(plan_.line_of(*ours->producer), previous_line);
    });
  }

  const CompactPlan& plan_;
  const std::vector<bool>& faulty_;
  ScopePlan& scope_;
  /// The hash of each line, or 0 if it has not been needed yet.
  std::vector<size_t> line_hashes_;
  absl::flat_hash_map<size_t, std::vector<Wiring>> originals_;
  WeightReader weights_{plan_.index.model()};
  absl::flat_hash_map<const Value*, size_t> tables_;
};

}  // namespace

void find_repeats(const CompactPlan& plan, const std::vector<bool>& faulty, ScopePlan& scope) {
  RepeatFinder(plan, faulty, scope).run();
}

}  // namespace onnx_lsp
