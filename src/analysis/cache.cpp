#include "onnx_lsp/analysis/cache.h"

#include <absl/strings/match.h>

#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/operators/operator.h"

namespace onnx_lsp {
namespace {

/// A cache has at least a batch or heads, tokens, and features.
constexpr size_t least_rank = 3;

bool is_called(const Value& value, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return absl::StrContainsIgnoreCase(value.name, word); });
}

bool is_attention(const Node& node) {
  return node.record != nullptr && node.record->family == Family::Attention;
}

bool is_symbol(const Dim& size) { return size.is_formula() && size.symbols() == std::vector{size}; }

/// Gives the axis of tokens where an operator's specification has it, even if the cache is of a fixed size.
std::optional<size_t> specified_axis(const Value& input, const Dims& shape) {
  for (const auto& [node, position] : input.uses) {
    if (node->schema == nullptr) continue;
    const std::string& op = node->proto->op_type();
    if (op == "GroupQueryAttention" && (position == 3 || position == 4)) return 2;
    if (op != "TensorScatter" || position != 0) continue;
    const AttributeProto* given = find_attribute(node->proto->attribute(), "axis");
    const std::int64_t axis = given != nullptr ? given->i() : -2;
    if (-std::ssize(shape) <= axis && axis < std::ssize(shape))
      return axis < 0 ? axis + std::ssize(shape) : axis;
  }
  return std::nullopt;
}

class CacheFinder {
 public:
  CacheFinder(const Index& index, const Inference& inference) : index_(index), inference_(inference) {
    for (const Value* output : index.main().outputs) {
      const Dims shape = shape_of(output);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        for (const Dim& symbol : shape[axis].symbols()) {
          const Dim added = shape[axis] - symbol;
          if (below(0, added) && std::ranges::count(added.symbols(), symbol) == 0)
            grown_.emplace(symbol, shape.size(), axis);
        }
      }
    }
    // The tokens are integers, such as `input_ids`, or their embeddings, which have one more axis.
    const auto has_integers = [&](const Value* input) { return is_integer(inference.of(*input).dtype); };
    const auto tokens = std::ranges::find_if(index.main().inputs, [&](const Value* input) {
      return shape_of(input).size() >= 2 && !is_called(*input, {"past", "cache"});
    });
    if (tokens == index.main().inputs.end() || (shape_of(*tokens).size() == 2 && !has_integers(*tokens)))
      return;
    const Dims shape = shape_of(*tokens);
    token_sizes_.assign(shape.begin(), shape.end() - (has_integers(*tokens) ? 0 : 1));
  }

  [[nodiscard]] Cache find() const {
    Cache named;
    Cache unnamed;
    for (const Value* input : index_.main().inputs) {
      const Dims shape = shape_of(input);
      if (shape.size() < least_rank || is_called(*input, {"encoder", "cross", "mask"})) continue;
      const auto grown = grown_axis(shape);
      if (const auto axis = specified_axis(*input, shape)) {
        add(named, *input, *axis);
      } else if (is_called(*input, {"past", "cache"})) {
        if (const auto open = grown ? grown : only_open_axis(*input, shape)) add(named, *input, *open);
      } else if (grown && is_appended_to(*input)) {
        add(unnamed, *input, *grown);
      }
    }
    const auto attends = [](const Node& node) {
      return is_attention(node) || node.proto->op_type() == "Softmax";
    };
    const bool trusts_structure =
        named.inputs.empty() && unnamed.inputs.size() >= 2 && std::ranges::any_of(index_.nodes(), attends);
    return trusts_structure ? unnamed : named;
  }

 private:
  [[nodiscard]] Dims shape_of(const Value* value) const {
    return value != nullptr && value->initializer == nullptr ? inference_.of(*value).shape.value_or(Dims())
                                                             : Dims();
  }

  static bool is_appended_to(const Value& input) {
    return std::ranges::any_of(input.uses, [](const Use& use) {
      return use.node->proto->op_type() == "Concat" ? use.input == 0
                                                    : is_attention(*use.node) && use.input > 2;
    });
  }

  /// Finds the axis on which an output of the same rank is longer.
  [[nodiscard]] std::optional<size_t> grown_axis(const Dims& shape) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (grown_.contains({shape[axis], shape.size(), axis})) return axis;
    }
    return std::nullopt;
  }

  /// Where the outputs show nothing, keys and values that have heads may have one dynamic axis but the batch.
  [[nodiscard]] std::optional<size_t> only_open_axis(const Value& input, const Dims& shape) const {
    const auto is_open = [&](const Dim& size) {
      return is_symbol(size) && std::ranges::count(token_sizes_, size) == 0;
    };
    if (shape.size() == least_rank || !is_called(input, {"key", "value", "kv", "_k", "_v"}) ||
        std::ranges::count_if(shape, is_open) != 1 || is_open(shape.front()))
      return std::nullopt;
    return std::ranges::find_if(shape, is_open) - shape.begin();
  }

  void add(Cache& cache, const Value& input, size_t axis) const {
    Dims shape = shape_of(&input);
    shape[axis] = 1;
    const auto for_one_token = [&](const Dim& symbol) {
      return std::ranges::count(token_sizes_, symbol) > 0 ? Dim(1) : symbol;
    };
    const Dims given = shape;
    for (Dim& size : shape) size = size.substitute(for_one_token);
    // A batch that is a number comes first among the tokens' sizes.
    if (shape == given && !token_sizes_.empty()) {
      auto* const end = shape.begin() + std::max<size_t>(axis, 2);
      if (auto* const batch = std::find(shape.begin(), end, token_sizes_.front()); batch != end) *batch = 1;
    }
    cache.inputs.push_back(&input);
    cache.bytes_per_token.add(size_in_bytes(Facts::tensor(inference_.of(input).dtype, std::move(shape))));
  }

  const Index& index_;
  const Inference& inference_;
  /// Each symbol to which an output adds something, with that output's rank and the axis.
  absl::flat_hash_set<std::tuple<Dim, size_t, size_t>> grown_;
  /// The sizes of the input of tokens, among which are the batch and the length.
  Dims token_sizes_;
};

}  // namespace

Cache find_cache(const Index& index, const Inference& inference, const AnalysisOptions& options) {
  if (!inference.is_bound) return CacheFinder(index, inference).find();
  // Only the symbols tell the tokens and the batch from the other axes.
  Cache cache = CacheFinder(index, infer(index, {.registry = options.registry})).find();
  cache.bytes_per_token = cache.bytes_per_token.substitute([&](const Dim& symbol) {
    const auto bound = options.bindings.find(symbol.text());
    return bound != options.bindings.end() ? Dim(bound->second) : symbol;
  });
  return cache;
}

}  // namespace onnx_lsp
