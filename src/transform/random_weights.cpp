// Decides which of a model's numbers are weights, and draws random ones of a like range in their place.

#include <numbers>
#include <random>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/storage/placement.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/transform/anonymize.h"

namespace onnx_lsp {
namespace {

/// A list of up to so many integers or round numbers is a part of the architecture.
constexpr std::int64_t longest_setting = 8;
/// No training gives a number as large as this.
constexpr double least_limit = 1e30;

/// Whether a person chose a number, and no training: it has few digits, or is a root such as GELU's.
bool is_chosen(double number) {
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 3e-7 * std::abs(b); };
  const double size = std::abs(number);
  if (!(size < least_limit) || size == 0 || is_near(size, 0.044715) ||
      is_near(size, std::sqrt(2 / std::numbers::pi)))
    return true;
  const double unit = std::pow(10, std::floor(std::log10(size)) - 3);
  return is_near(std::round(size / unit) * unit, size) ||
         std::ranges::any_of(std::array{1.0, 2.0, 4.0, -1.0, -2.0, -4.0}, [&](double power) {
           const double whole = std::round(std::pow(size, power));
           return whole >= 1 && whole <= 1024 && is_near(std::pow(whole, 1 / power), size);
         });
}

/// Whether an element masks a place, or is not finite. A fault may need it just where it is.
bool is_mask(double number) {
  constexpr double lowest_half = -65504;
  return !(std::abs(number) < least_limit) || number == lowest_half || (number <= -1e4 && is_chosen(number));
}

bool is_layer_parameter(const Value* value) {
  return value != nullptr && std::ranges::any_of(value->uses, [](const Use& use) {
           return is_of_family(*use.node, Family::Layer) || is_of_family(*use.node, Family::Normalization) ||
                  (use.input == 0 && use.node->proto->op_type() == "DequantizeLinear");
         });
}

/// Finds the constants from which sizes are computed, and the indices whose columns each have their own
/// range.
absl::flat_hash_set<const Value*> find_structural_values(const Index& index) {
  const std::vector<bool> is_data = find_data_nodes(index);
  std::vector<const Value*> lists;
  for (const Node& node : index.nodes()) {
    const bool has_list = is_op(&node, "GatherND ScatterND Upsample Compress");
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      if (node.inputs[at] != nullptr &&
          (has_list ? at == 1 : std::cmp_greater_equal(at, first_list_input(node.proto->op_type()))))
        lists.push_back(node.inputs[at]);
    }
  }
  absl::flat_hash_set<const Value*> found;
  walk_upstream(std::move(lists), [&](const Value& value) {
    return found.insert(&value).second && value.producer != nullptr && !is_data[value.producer->id] &&
           !has_trait(value.producer, Trait::Measuring);
  });
  return found;
}

class Randomizer {
 public:
  Randomizer(Model& model, std::uint64_t seed)
      : model_(model), index_(model, Registry::built_in().get()), seed_(seed) {}

  std::vector<std::string> run(const TensorNames& kept) {
    absl::flat_hash_map<const TensorProto*, const Value*> values;
    for (const Value& value : index_.values()) values[stored_tensor(value)] = &value;
    for (const Node& node : index_.nodes()) {
      for (const AttributeProto& each : node.proto->attribute()) {
        if (node.schema != nullptr && !is_op(&node, "Constant")) modes_.insert(each.ref_attr_name());
      }
    }
    std::vector<std::string> replaced;
    WeightReader weights(model_);
    change_tensors(model_, [&](TensorProto& tensor, const std::string& name) {
      tensor = weights.load(tensor);
      if (!kept.contains(name) && randomize(tensor, values[&tensor], is_layer_parameter(values[&tensor])))
        replaced.push_back(name);
      store_new_weight(model_, tensor);
    });
    for_each_of<NodeProto>(model_.proto(), [&](NodeProto& proto) {
      const Node* node = index_.node_of(&proto);
      if (node == nullptr || proto.output().empty() || kept.contains(proto.output(0))) return;
      bool has_changed = false;
      for (AttributeProto& each : *proto.mutable_attribute()) has_changed |= randomize(each, node);
      if (has_changed) replaced.push_back(proto.output(0));
    });
    for (FunctionProto& function : *model_.proto().mutable_functions()) {
      for (AttributeProto& each : *function.mutable_attribute_proto()) randomize(each, nullptr);
    }
    return replaced;
  }

 private:
  double fraction() { return std::ldexp(static_cast<double>(random_() >> 11), -53); }

  bool hide(Repeated<std::string>& strings) {
    for (std::string& each : strings) hide(each);
    return !strings.empty();
  }
  void hide(std::string& text) {
    if (!text.empty()) text = fmt::format("s{}", strings_.try_emplace(text, strings_.size()).first->second);
  }

  /// Trees, vocabularies and some Constant nodes have their data in attributes. A string that names a mode
  /// stays. `node` is null for the default of a function's attribute.
  bool randomize(AttributeProto& attribute, const Node* node) {
    const bool is_argument = node == nullptr || node->callee != nullptr;
    if (is_argument && modes_.contains(attribute.name())) return false;
    const bool is_constant = is_op(node, "Constant");
    const bool is_classical = !is_argument && node->proto->domain() == "ai.onnx.ml";
    const bool may_be_data = is_argument || is_constant || node->schema == nullptr;
    if (attribute.has_s() &&
        (may_be_data || node->proto->op_type() == "EPContext" ||
         is_among(attribute.name(), "default_string delimiter pad_value pattern tokenexp"))) {
      hide(*attribute.mutable_s());
      return true;
    }
    if (!is_among(attribute.name(), "activations nodes_modes") && hide(*attribute.mutable_strings()))
      return true;
    const Value* value = is_constant ? result_of(*node) : nullptr;
    if (is_constant && randomize_list(*attribute.mutable_ints(), value, false)) return true;
    if (!may_be_data && !is_classical) return false;
    if (!attribute.has_f())
      return randomize_list(*attribute.mutable_floats(), value, is_classical || is_layer_parameter(value));
    google::protobuf::RepeatedField<float> one;
    one.Add(attribute.f());
    const bool has_changed = randomize_list(one, value, false);
    attribute.set_f(one[0]);
    return has_changed;
  }

  template <class Number>
  bool randomize_list(google::protobuf::RepeatedField<Number>& numbers, const Value* value, bool is_learnt) {
    if (numbers.empty()) return false;
    TensorProto tensor;
    tensor.set_data_type(std::is_integral_v<Number> ? TensorProto::INT64 : TensorProto::FLOAT);
    tensor.add_dims(numbers.size());
    tensor.set_raw_data(numbers.data(), numbers.size() * sizeof(Number));
    if (!randomize(tensor, value, is_learnt)) return false;
    std::memcpy(numbers.mutable_data(), tensor.raw_data().data(), tensor.raw_data().size());
    return true;
  }

  /// A tensor that is known to be learnt is replaced, however few and round its numbers are.
  bool randomize(TensorProto& tensor, const Value* value, bool is_learnt) {
    if (tensor.data_type() == TensorProto::STRING) return hide(*tensor.mutable_string_data());
    const std::string old = raw_bytes(tensor);
    const int dtype = tensor.data_type() == TensorProto::COMPLEX64    ? TensorProto::FLOAT
                      : tensor.data_type() == TensorProto::COMPLEX128 ? TensorProto::DOUBLE
                                                                      : tensor.data_type();
    const auto count = static_cast<std::int64_t>(old.size() * CHAR_BIT) / std::max(1, bit_width(dtype));
    const auto is_setting = [&](std::int64_t at) {
      return !is_float(dtype) || (count == 1 && bit_width(dtype) <= 16) || is_chosen(real_at(old, dtype, at));
    };
    // Integers that are no value's are the places of a sparse tensor, or the keys of a table.
    if (structural_.contains(value) || (value == nullptr && is_integer(dtype)) ||
        (count <= longest_setting && !is_learnt && bit_width(dtype) > 0 &&
         std::ranges::all_of(std::views::iota(std::int64_t{0}, count), is_setting)))
      return false;
    // Equal tensors stay equal, as the scales of a quantisation and its inverse must.
    random_.seed((seed_ << 32) + ordinals_.try_emplace(Checksum::of(old), ordinals_.size()).first->second);
    TensorProto made;
    made.set_data_type(dtype);
    if (bit_width(dtype) <= CHAR_BIT) {
      made.mutable_raw_data()->resize(old.size());
      for (char& byte : *made.mutable_raw_data()) byte = old[random_() % old.size()];
    } else {
      draw_numbers(old, count, count <= longest_setting || is_learnt, made);
    }
    if (made.raw_data() == old) return false;
    made.set_data_type(tensor.data_type());
    *made.mutable_dims() = tensor.dims();
    made.set_name(tensor.name());
    tensor = std::move(made);
    return true;
  }

  /// The floats get the old mean and deviation, and stay between the old ends, so a variance stays positive.
  void draw_numbers(std::string_view old, std::int64_t count, bool must_vary, TensorProto& made) {
    const int dtype = made.data_type();
    const auto stays = [&](double number) { return is_float(dtype) && is_mask(number); };
    double least = HUGE_VAL;
    double greatest = -HUGE_VAL;
    std::array<double, 3> moments{};
    for (std::int64_t at = 0; at < count; ++at) {
      const double number = real_at(old, dtype, at);
      if (stays(number)) continue;
      least = std::min(least, number);
      greatest = std::max(greatest, number);
      moments = {moments[0] + 1, moments[1] + number, moments[2] + (number * number)};
    }
    if (least >= greatest && (!must_vary || !is_float(dtype) || least == 0))
      return made.set_raw_data(std::string(old));
    double mean = moments[1] / moments[0];
    double deviation = std::sqrt(std::max(0.0, (moments[2] / moments[0]) - (mean * mean)));
    if (least == greatest) {
      // The draws are the same for each seed, so the number is rounded first, or they could be undone.
      const double unit = std::pow(10, std::floor(std::log10(std::abs(mean))) - 1);
      mean = std::round(mean / unit) * unit;
      deviation = std::abs(mean) / 10;
      least = mean - (2 * deviation);
      greatest = mean + (2 * deviation);
    }
    made.mutable_raw_data()->reserve(old.size());
    for (std::int64_t at = 0; at < count; ++at) {
      // Twice the sum of three fractions has a bell's shape and a deviation of 1.
      double number = mean + (deviation * 2 * (fraction() + fraction() + fraction() - 1.5));
      if (number < least || number > greatest) number = least + (fraction() * (greatest - least));
      if (const double was = real_at(old, dtype, at); stays(was)) number = was;
      is_float(dtype) ? append_number(made, number) : append_integer(made, std::llround(number));
    }
  }

  Model& model_;
  const Index index_;
  const absl::flat_hash_set<const Value*> structural_ = find_structural_values(index_);
  const std::uint64_t seed_;
  std::mt19937_64 random_{seed_};
  absl::flat_hash_map<std::string, size_t> ordinals_;
  absl::flat_hash_map<std::string, size_t> strings_;
  /// The attributes of functions that are passed on to an operator, other than Constant.
  absl::flat_hash_set<std::string> modes_;
};

}  // namespace

std::vector<std::string> randomize_weights(Model& model, std::uint64_t seed, const TensorNames& kept) {
  require_data(model);
  return Randomizer(model, seed).run(kept);
}

}  // namespace onnx_lsp
