#include "onnx_lsp/analysis/constants.h"

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

/// A value is followed back through no more nodes than this, to the constant that fills it.
constexpr int most_nodes_followed = 16;

std::optional<double> only_number(const TensorProto& tensor) {
  const std::string& data = tensor.raw_data();
  const size_t width = bit_width(tensor.data_type()) / CHAR_BIT;
  if (width == 0 || data.empty() || is_complex(tensor.data_type()) ||
      !std::equal(data.begin() + static_cast<std::ptrdiff_t>(width), data.end(), data.begin()))
    return std::nullopt;
  return real_at(data, tensor.data_type(), 0);
}

/// A table of angles is read to compare its halves only if it has no more bytes than this.
constexpr std::uint64_t largest_angle_table = UINT64_C(128) << 20;

bool rows_have_equal_halves(const TensorProto& tensor) {
  const std::string_view data = tensor.raw_data();
  const size_t half = *tensor.dims().rbegin() / 2 * (bit_width(tensor.data_type()) / CHAR_BIT);
  for (size_t at = 0; at < data.size(); at += 2 * half) {
    if (half == 0 || data.substr(at, half) != data.substr(at + half, half)) return false;
  }
  return true;
}

/// Whether each row of a node's result is a row of its first input, given that the two are as long.
bool keeps_rows(const Node& node, size_t input_rank) {
  const auto last = static_cast<std::int64_t>(input_rank) - 1;
  if (is_op(&node, "Gather")) {
    const auto* axis = find_attribute(node.proto->attribute(), "axis");
    return from_start(axis != nullptr ? axis->i() : 0, input_rank) != last;
  }
  if (is_op(&node, "Transpose")) {
    const auto* order = find_attribute(node.proto->attribute(), "perm");
    return order != nullptr && !order->ints().empty() && *order->ints().rbegin() == last;
  }
  // A Slice that leaves a row as long as it was leaves it whole or reverses it, and so keeps its halves
  // equal.
  return has_trait(&node, Trait::Reshaping) || is_op(&node, "Cast Expand Identity Slice");
}

}  // namespace

bool is_overridable(const Model& model, const Value& value) {
  return value.origin == Origin::Input && value.initializer != nullptr &&
         !lists_weights_as_inputs(model.proto());
}

const Facts& Constants::facts(const Value* value) const {
  static const Facts nothing;
  return value != nullptr ? inference_.of(*value) : nothing;
}

const TensorProto* Constants::stored(const Value* value) const {
  return value == nullptr || is_overridable(index_.model(), *value) ||
                 (value->producer != nullptr && !is_op(value->producer, "Constant"))
             ? nullptr
             : stored_tensor(*value);
}

std::optional<TensorProto> Constants::read(const Value* value, std::uint64_t most_bytes) const {
  const TensorProto* tensor = stored(value);
  const auto size = tensor != nullptr ? byte_size(*tensor) : std::nullopt;
  return size && *size <= most_bytes ? std::optional(read_stored(index_.model(), *tensor)) : std::nullopt;
}

std::optional<double> Constants::uniform(const Value* value) const {
  for (int step = 0; step < most_nodes_followed && value != nullptr; ++step) {
    if (is_overridable(index_.model(), *value)) break;
    if (const auto tensor = read(value, largest_compared)) return only_number(*tensor);
    const Facts& known = facts(value);
    if (known.reals && known.reals->size() == 1) return known.reals->front().number();
    if (known.contents && known.contents->size() == 1 && known.contents->front().integer())
      return static_cast<double>(*known.contents->front().integer());
    const Node* node = value->producer;
    if (is_op(node, "ConstantOfShape")) {
      const auto* filler = find_attribute(node->proto->attribute(), "value");
      return filler != nullptr ? only_number(read_stored(index_.model(), filler->t())) : 0;
    }
    value = has_trait(node, Trait::Copying) ? input_of(*node, 0) : nullptr;
  }
  return std::nullopt;
}

bool Constants::holds_at_each_call(const Scope& scope) const {
  const auto are_alike = [&](const Value* a, const Value* b) {
    return describe(facts(a)) == describe(facts(b)) && contents_text(facts(a)) == contents_text(facts(b));
  };
  absl::flat_hash_set<const Scope*> seen;
  for (std::vector<const Scope*> pending{&scope.root()}; !pending.empty();) {
    const Scope& next = *pending.back();
    pending.pop_back();
    if (next.function == nullptr || !seen.insert(&next).second) continue;
    if (next.function->attribute_size() + next.function->attribute_proto_size() > 0) return false;
    for (const Node* caller : next.callers) {
      if (!std::ranges::equal(caller->inputs, next.callers.front()->inputs, are_alike)) return false;
      pending.push_back(&caller->scope->root());
    }
  }
  return true;
}

bool Constants::has_equal_halves(const Value& value) const {
  const auto row_of = [&](const Value* each) {
    const auto& shape = facts(each).shape;
    return !shape ? Dim() : shape->empty() ? Dim(1) : shape->back();
  };
  const Dim length = row_of(&value);
  if (length.integer().value_or(1) % 2 != 0) return false;
  std::vector<const Value*> pending{&value};
  for (int step = 0; !pending.empty(); ++step) {
    const Value* next = pending.back();
    pending.pop_back();
    if (row_of(next) == 1) continue;
    if (step > 2 * most_nodes_followed || row_of(next) != length) return false;
    const Node* node = next->producer;
    if (const auto tensor = read(next, largest_angle_table)) {
      if (!rows_have_equal_halves(*tensor)) return false;
    } else if (is_op(node, "Concat")) {
      if (node->inputs.size() != 2 || node->inputs[0] != node->inputs[1] ||
          row_of(node->inputs[0]) * 2 != length)
        return false;
    } else if (has_trait(node, Trait::Elementwise)) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    } else {
      const Value* source = node != nullptr ? input_of(*node, 0) : nullptr;
      if (row_of(source) != length || !keeps_rows(*node, facts(source).shape->size())) return false;
      pending.push_back(source);
    }
  }
  return true;
}

}  // namespace onnx_lsp
