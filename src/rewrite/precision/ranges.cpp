// Follows the values that 16 bits may not hold, from where they arise to where they are of a usual size
// again.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

/// The numbers that a dtype of 16 bits holds.
struct HalfRange {
  double largest;
  /// A constant from here on leaves little room, or swallows what is added to it, as a mask does.
  double huge;
  /// Below this, a number has fewer bits than the others.
  double smallest_normal;
};
constexpr HalfRange float16_range{.largest = 65504, .huge = 1e4, .smallest_normal = 0x1p-14};
/// This is all but the range of float32, whose lowest number is a usual mask, and rounds to an infinity.
constexpr HalfRange bfloat16_range{.largest = 0x1.FEp127, .huge = 1e38, .smallest_normal = 0x1p-126};
/// A value stays a float if a run saw it above this share of the largest, since other inputs give other
/// values.
constexpr double headroom = 0.5;

/// The least and the greatest magnitude among some numbers, without those that are 0 or not finite.
struct Magnitudes {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;

  void add(double number) {
    if (number == 0 || !std::isfinite(number)) return;
    least = std::min(least, std::abs(number));
    greatest = std::max(greatest, std::abs(number));
  }

  /// Without their signs, the bits of floats are in the order of their magnitudes. Blocks of a fixed length
  /// let the compiler compare many at once.
  void add_floats(std::string_view bytes) {
    constexpr std::int32_t infinity = 0x7F800000;
    std::int32_t low = infinity;
    std::int32_t high = 0;
    for (std::array<std::int32_t, 256> block{}; !bytes.empty(); block.fill(0)) {
      bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(block.data()), sizeof block));
      for (const std::int32_t each : block) {
        const std::int32_t bits = each & INT32_MAX;
        low = std::min(low, bits == 0 ? infinity : bits);
        high = std::max(high, bits < infinity ? bits : 0);
      }
    }
    add(std::bit_cast<float>(low));
    add(std::bit_cast<float>(high));
  }
};

/// Why a value may be outside what 16 bits hold.
struct Hazards {
  /// A constant may have made it too large.
  bool is_huge = false;
  /// A constant may have made all of it too small.
  bool is_tiny = false;
  /// It is a position, a count or another whole number, which float16 holds exactly only up to 2,048, and
  /// bfloat16 up to 256.
  bool is_count = false;
  /// It is a power, a long sum, or is kept from 0 by a tiny constant, as a variance is.
  bool is_spread = false;
  /// It follows a cast from a narrower float: of an inner value, or else of one of the model's inputs.
  bool is_cast_up = false;
  bool is_input_cast_up = false;
  /// A run saw it too large.
  bool ran_large = false;
  /// The model stores an element of it that is too small, which matters only in a divisor.
  bool has_tiny_element = false;

  void add(const Magnitudes& stored, const HalfRange& range) {
    is_huge |= stored.greatest >= range.huge;
    is_tiny |= stored.greatest > 0 && stored.greatest < range.smallest_normal;
    has_tiny_element |= stored.least < range.smallest_normal;
  }
};

class RangeFinder {
 public:
  RangeFinder(const Draft& draft, int half, std::span<const RunResults> samples,
              const ShouldStop& should_stop)
      : draft_(draft),
        half_(half),
        range_(half == TensorProto::FLOAT16 ? float16_range : bfloat16_range),
        samples_(samples),
        should_stop_(should_stop),
        weights_(draft.model()),
        is_data_(find_data_nodes(draft.index())),
        hazards_(draft.index().values().size()),
        needs_(draft.index().nodes().size()) {}

  std::vector<RangeNeed> run() {
    follow(draft_.index().main());
    return std::move(needs_);
  }

 private:
  [[nodiscard]] const Hazards& of(const Value* value) const {
    static const Hazards none;
    return value != nullptr ? hazards_[value->id] : none;
  }
  /// Whether any input of a node has a hazard, or any output of its subgraphs.
  [[nodiscard]] bool reads(const Node& node, bool Hazards::* hazard) const {
    const auto has_it = [&](const Value* each) { return of(each).*hazard; };
    return std::ranges::any_of(node.inputs, has_it) ||
           std::ranges::any_of(node.bodies,
                               [&](const Scope* body) { return std::ranges::any_of(body->outputs, has_it); });
  }

  /// Whether the value's dtype may hold floats that float16 does not.
  [[nodiscard]] bool has_long_range(const Value* value) const {
    const int dtype = draft_.facts(value).innermost().dtype;
    return value != nullptr && (dtype == TensorProto::FLOAT || dtype == TensorProto::DOUBLE ||
                                dtype == TensorProto::BFLOAT16 || dtype == TensorProto::UNDEFINED);
  }

  [[nodiscard]] bool is_data(const Value& value) const {
    return value.producer != nullptr ? bool{is_data_[value.producer->id]} : value.initializer == nullptr;
  }

  /// Whether a node reads data that has no such hazard, which then decides the size of its result.
  [[nodiscard]] bool reads_usual_data(const Node& node, bool Hazards::* hazard) const {
    return std::ranges::any_of(node.inputs, [&](const Value* each) {
      return has_long_range(each) && is_data(*each) && !(of(each).*hazard);
    });
  }

  void measure(const TensorProto& stored, Magnitudes& found) {
    const auto reference = find_reference(stored);
    if (reference && reference->field != 0 && stored.data_type() == TensorProto::FLOAT)
      return weights_.stream(stored, [&](std::string_view piece) {
        if (should_stop_ && should_stop_()) throw Cancelled();
        found.add_floats(piece);
      });
    const TensorProto tensor = read_stored(draft_.model(), stored);
    for (std::int64_t at = 0, count = TensorView::of(tensor).count(); at < count; ++at)
      found.add(real_at(tensor.raw_data(), tensor.data_type(), at));
  }

  /// Measures the numbers that a value is known to hold. An input's default counts.
  std::optional<Magnitudes> known_magnitudes(const Value& value) {
    Magnitudes found;
    const auto* sparse = stored_sparse_tensor(value);
    const TensorProto* stored = sparse != nullptr                 ? &sparse->values()
                                : stored_tensor(value) != nullptr ? stored_tensor(value)
                                                                  : draft_.default_of(value);
    const auto& reals = draft_.facts(&value).reals;
    if (stored != nullptr) {
      measure(*stored, found);
    } else if (const auto number = draft_.uniform(&value)) {
      found.add(*number);
    } else if (is_op(value.producer, "Constant")) {
      for (const float each : value.producer->proto->attribute(0).floats()) found.add(each);
    } else if (reals &&
               std::ranges::all_of(*reals, [](const Real& each) { return each.number().has_value(); })) {
      for (const Real& each : *reals) found.add(*each.number());
    } else {
      return std::nullopt;
    }
    return found;
  }

  /// Older opsets have bounds and fillers as attributes. A bound on the far side of a Clip does nothing.
  [[nodiscard]] Hazards of_attributes(const Node& node) const {
    Magnitudes given;
    for (const auto& each : node.proto->attribute()) {
      if (!is_op(&node, "Clip") || std::abs(each.f()) < 1 || (each.f() > 0) == (each.name() == "min"))
        given.add(each.f());
    }
    Hazards found;
    if (is_standard(node)) found.add(given, range_);
    return found;
  }

  /// Whether a huge input of a Clip, a Max or a Min may be its result. A bound on the far side never is.
  [[nodiscard]] bool lets_huge_through(const Node& node) const {
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      if (!of(node.inputs[at]).is_huge) continue;
      const auto number = draft_.uniform(node.inputs[at]);
      if (is_op(&node, "Clip") && at == 0) {
        if (input_of(node, 1) == nullptr || input_of(node, 2) == nullptr || of(node.inputs[1]).is_huge ||
            of(node.inputs[2]).is_huge)
          return true;
      } else if (!number || (*number > 0) == (is_op(&node, "Clip") ? at == 1 : is_op(&node, "Max"))) {
        return true;
      }
    }
    return false;
  }

  /// Gives the hazards of the result of a Cast that come from the dtype of its input.
  [[nodiscard]] Hazards of_cast(const Node& node) const {
    const Value& input = *node.inputs.front();
    const int from = draft_.facts(&input).dtype;
    const bool is_up = is_float(from) && bit_width(from) < bit_width(TensorProto::FLOAT) && is_data(input);
    return {.is_count = !is_float(from) && bit_width(from) > CHAR_BIT,
            .is_cast_up = is_up && input.producer != nullptr,
            .is_input_cast_up = is_up && input.producer == nullptr};
  }

  /// A hazard is taken to pass through every operator that is not known to end it.
  [[nodiscard]] Hazards of_results(const Node& node) const {
    Hazards made = is_op(&node, "Cast") ? of_cast(node) : Hazards();
    made.is_cast_up |= reads(node, &Hazards::is_cast_up);
    made.is_input_cast_up |= reads(node, &Hazards::is_input_cast_up) && !is_layer(node);
    made.is_spread = half_ == TensorProto::FLOAT16 &&
                     (is_power(node) || is_op(&node, "Exp Reciprocal") || is_long_sum(draft_, node, half_));
    if (has_trait(&node, Trait::Bounded) || is_of_family(node, Family::Normalization) ||
        is_of_family(node, Family::Attention))
      return made;
    const Hazards stated = of_attributes(node);
    const Hazards& last = of(node.inputs.empty() ? nullptr : node.inputs.back());
    const bool divides = is_op(&node, "Div Reciprocal");
    // A power or a sum is of a usual size again once it has scaled or divided the data.
    const bool scales_data = is_op(&node, "Div Mul") && reads_usual_data(node, &Hazards::is_spread);
    made.is_spread |= reads(node, &Hazards::is_spread) && !is_layer(node) && !scales_data &&
                      !(is_op(&node, "Div") && last.is_spread && is_data(*node.inputs.front()));
    made.is_count |=
        is_op(&node, "Ceil CumSum Floor Round") ||
        (reads(node, &Hazards::is_count) && !is_layer(node) && !reads_usual_data(node, &Hazards::is_count));
    made.is_huge =
        stated.is_huge || (is_op(&node, "Clip Max Min") ? lets_huge_through(node)
                           : !divides ? reads(node, &Hazards::is_huge)
                                      : last.has_tiny_element || last.is_tiny ||
                                            (is_op(&node, "Div") && of(node.inputs.front()).is_huge));
    const bool reads_tiny = stated.has_tiny_element || reads(node, &Hazards::is_tiny);
    // A tiny number that is added to data, or that bounds it, shows only where the data is 0.
    const bool is_guard = is_op(&node, "Add Clip Concat Max Min Pad Sub Sum Where") ||
                          stated.has_tiny_element || (is_layer(node) && node.inputs.size() > 2);
    made.is_spread |= reads_tiny && is_guard && !is_layer(node);
    made.is_tiny = divides ? last.is_huge || (is_op(&node, "Div") && of(node.inputs.front()).is_tiny)
                           : reads_tiny && !is_guard;
    made.has_tiny_element = is_of_family(node, Family::Movement) && reads(node, &Hazards::has_tiny_element);
    // Where a huge factor meets a tiny one, they are taken to cancel.
    if (made.is_huge && made.is_tiny && is_op(&node, "Div Mul"))
      return {.is_spread = true, .is_cast_up = made.is_cast_up};
    return made;
  }

  /// A layer's bias may be all but 0, and is then lost beside the layer's result in either dtype.
  void excuse_tiny_bias(const Value& value) {
    const auto is_bias = [](const Use& use) {
      return use.input == 2 && is_op(use.node, "Conv ConvTranspose Gemm");
    };
    if (std::ranges::all_of(value.uses, is_bias)) hazards_[value.id].is_tiny = false;
  }

  void note_runs(const Value& value) {
    for (const RunResults& each : samples_) {
      const Observed& seen = each.values[value.id];
      hazards_[value.id].ran_large |= std::max(seen.greatest, -seen.least) > headroom * range_.largest;
    }
  }

  [[nodiscard]] RangeNeed need_of(const Node& node) const {
    const auto is_unfit = [&](const Value* value) {
      const Hazards& each = of(value);
      // A layer is worth converting, and a check by running finds the rare one that cannot be.
      return each.is_huge || each.is_tiny || each.is_count || each.is_cast_up || each.ran_large ||
             (!is_layer(node) && (each.is_spread || each.is_input_cast_up));
    };
    const bool has_odd_attribute = std::ranges::any_of(node.proto->attribute(), [&](const auto& each) {
      const double size = std::abs(each.f());
      // An epsilon of 1e-5 is usual, and float16 still has seven bits for it.
      return is_standard(node) && size > 0 && (size < range_.smallest_normal / 8 || size > range_.largest);
    });
    const auto is_unfit_weight = [&](const Value* value) { return is_unfit(value) && value->is_constant(); };
    if (reads(node, &Hazards::is_cast_up) || std::ranges::any_of(node.inputs, is_unfit_weight))
      return RangeNeed::Weights;
    return has_odd_attribute || std::ranges::any_of(node.inputs, is_unfit) ||
                   std::ranges::any_of(node.outputs, is_unfit)
               ? RangeNeed::Data
               : RangeNeed::None;
  }

  void follow(const Scope& scope) {
    for (const Value* value : scope.values) {
      if (!has_long_range(value) || value->producer != nullptr) continue;
      Hazards& own = hazards_[value->id];
      // What a node takes may reach the inputs of its subgraphs.
      for (const auto hazard :
           {&Hazards::is_huge, &Hazards::is_tiny, &Hazards::is_count, &Hazards::is_cast_up})
        own.*hazard = value->origin == Origin::Input && scope.owner != nullptr && reads(*scope.owner, hazard);
      own.add(known_magnitudes(*value).value_or(Magnitudes()), range_);
      excuse_tiny_bias(*value);
      note_runs(*value);
    }
    for (const Node* node : scope.nodes) {
      for (const Scope* body : node->bodies) follow(*body);
      for (const Value* output : node->outputs) {
        if (!has_long_range(output)) continue;
        // Numbers that are known speak for themselves, however they were made.
        const auto known = known_magnitudes(*output);
        known ? hazards_[output->id].add(*known, range_) : void(hazards_[output->id] = of_results(*node));
        if (known) excuse_tiny_bias(*output);
        note_runs(*output);
      }
      needs_[node->id] = need_of(*node);
    }
  }

  const Draft& draft_;
  const int half_;
  const HalfRange range_;
  const std::span<const RunResults> samples_;
  const ShouldStop& should_stop_;
  WeightReader weights_;
  const std::vector<bool> is_data_;
  std::vector<Hazards> hazards_;
  std::vector<RangeNeed> needs_;
};

}  // namespace

std::vector<RangeNeed> find_range_needs(const Draft& draft, int half, std::span<const RunResults> samples,
                                        const ShouldStop& should_stop) {
  return RangeFinder(draft, half, samples, should_stop).run();
}

}  // namespace onnx_lsp
