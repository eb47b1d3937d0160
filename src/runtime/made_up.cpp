// Makes up the elements of an input, so that they fit the way that the model uses it.

#include <absl/strings/match.h>

#include <random>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/inputs.h"

namespace onnx_lsp {
namespace {

using onnx::TensorProto;

/// The uses of an input are followed through no more values than this.
constexpr size_t most_followed = 256;
/// A Loop whose count is an input is run this often.
constexpr std::int64_t usual_trips = 3;
constexpr std::int64_t pixel_levels = 256;

/// What the uses of an input ask of its integers.
struct Needs {
  /// Each element must be below this, since it is an index.
  std::optional<std::int64_t> limit;
  /// Each element must be this number, for the reason beside it.
  std::optional<std::pair<std::int64_t, std::string_view>> exact;
};

class NeedFinder {
 public:
  NeedFinder(const Snapshot& snapshot, const Bindings& sizes) : snapshot_(snapshot), sizes_(sizes) {}

  Needs run(const Value& input) {
    std::vector<const Value*> reached{&input};
    for (size_t at = 0; at < std::min(reached.size(), most_followed); ++at) {
      for (const auto& [node, position] : reached[at]->uses) {
        if (node->schema != nullptr) consider(*node, position);
        const Value* next = node->callee != nullptr && std::cmp_less(position, node->callee->inputs.size())
                                ? node->callee->inputs[position]
                            : passes_on(*node, position) ? node->outputs.front()
                                                         : nullptr;
        if (next != nullptr && std::ranges::count(reached, next) == 0) reached.push_back(next);
      }
    }
    return needs_;
  }

 private:
  static bool passes_on(const Node& node, int position) {
    const std::string& op = node.proto->op_type();
    if (node.record == nullptr || node.outputs.empty() || op == "Shape") return false;
    return op == "Concat" || (op == "Where" && position > 0) ||
           (position == 0 && (op == "Cast" || node.record->family == Family::Movement));
  }

  [[nodiscard]] std::optional<std::int64_t> size(const Node& node, size_t input, std::int64_t axis) const {
    return size_at(
        size_on(NodeShapes(node, snapshot_.inference().facts).input(input), static_cast<int>(axis)), sizes_);
  }

  void limit_to(std::optional<std::int64_t> rows) {
    if (rows) needs_.limit = std::min(needs_.limit.value_or(*rows), *rows);
  }

  /// Gives the length of a GroupQueryAttention's keys, with its past.
  [[nodiscard]] std::int64_t total_length(const Node& node) const {
    enum : std::uint8_t { Query, PastKey = 3, Total = 6 };
    const auto& given = node.inputs.size() > Total && node.inputs[Total] != nullptr
                            ? snapshot_.facts(*node.inputs[Total]).contents
                            : nullptr;
    const auto known = given && given->size() == 1 ? size_at(given->front(), sizes_) : std::nullopt;
    return known.value_or(size(node, Query, 1).value_or(1) + size(node, PastKey, 2).value_or(0));
  }

  void consider(const Node& node, int position) {
    const auto& parameters = node.schema->inputs();
    const std::string_view role =
        std::cmp_less(position, parameters.size()) ? std::string_view(parameters[position].GetName()) : "";
    const std::string& op = node.proto->op_type();
    const auto rows_of = [&](std::string_view table) {
      return size(node,
                  std::ranges::find(parameters, table, &onnx::OpSchema::FormalParameter::GetName) -
                      parameters.begin(),
                  0);
    };
    const NodeShapes shapes(node, snapshot_.inference().facts);
    if (role == "indices" && op == "OneHot") {
      limit_to(size_at(
          size_on(shapes.output(), static_cast<int>(shapes.integer("axis", -1).integer().value_or(-1))),
          sizes_));
    } else if (role == "indices" && op.ends_with("ND")) {
      for (std::int64_t axis = 0; axis < std::min(size(node, 1, -1).value_or(1), max_rank); ++axis)
        limit_to(size(node, 0, axis + shapes.integer("batch_dims", 0).integer().value_or(0)));
    } else if (role == "indices") {
      limit_to(size(node, 0, shapes.integer("axis", shapes.integer("gather_axis", 0)).integer().value_or(0)));
    }
    if (role == "input_ids") limit_to(rows_of("word_embedding"));
    if (role == "segment_ids") limit_to(rows_of("segment_embedding"));
    if (role == "position_ids")
      limit_to(rows_of(op == "EmbedLayerNormalization" ? "position_embedding" : "cos_cache"));
    if (role == "labels" || role == "target") limit_to(size(node, 0, 1));
    if (role == "seqlens_k") needs_.exact = {total_length(node) - 1, "the total length less one"};
    if (role == "total_sequence_length") needs_.exact = {total_length(node), "the total length"};
    if (role == "sequence_lens" && op != "ReverseSequence")
      needs_.exact = {size(node, 0, shapes.integer("layout", 0) == 1 ? 1 : 0).value_or(1),
                      "the length of the sequence"};
    if (op == "Loop" && position == 0) needs_.exact = {usual_trips, "a Loop's count"};
  }

  const Snapshot& snapshot_;
  const Bindings& sizes_;
  Needs needs_;
};

}  // namespace

std::string make_up(const Snapshot& snapshot, const Value& input, const Bindings& sizes,
                    const RunRequest& request, TensorProto& tensor) {
  const std::uint64_t seed = request.seed;
  const int dtype = tensor.data_type();
  const std::int64_t count = TensorView::of(tensor).count();
  // The engine's own numbers are the same in every standard library, and those of its distributions are not.
  std::seed_seq seeds{seed, seed >> 32, static_cast<std::uint64_t>(input.position)};
  std::mt19937_64 random(seeds);
  const auto fill = [&](std::string what, const auto& element) {
    tensor.mutable_raw_data()->reserve(byte_size(tensor).value_or(0));
    for (std::int64_t at = 0; at < count; ++at) append_number(tensor, static_cast<double>(element(at)));
    return what;
  };
  const auto is_called = [&](std::string_view word) { return absl::StrContainsIgnoreCase(input.name, word); };
  if (dtype == TensorProto::STRING) {
    for (std::int64_t at = 0; at < count; ++at) tensor.add_string_data("a");
    return "the word 'a'";
  }
  if (dtype == TensorProto::BOOL || is_called("mask"))
    return fill(dtype == TensorProto::BOOL ? "true" : "ones", [](std::int64_t) { return 1; });
  if (is_float(dtype)) {
    constexpr int fraction_bits = 24;
    return fill("random numbers from 0 to 1", [&](std::int64_t) {
      return std::ldexp(static_cast<double>(random() >> (64 - fraction_bits)), -fraction_bits);
    });
  }
  const Needs needs = NeedFinder(snapshot, sizes).run(input);
  if (needs.exact)
    return fill(fmt::format("{}, which is {}", needs.exact->first, needs.exact->second),
                [&](std::int64_t) { return needs.exact->first; });
  const std::int64_t largest = INT64_C(1)
                               << std::min(bit_width(dtype) - (dtype == TensorProto::UINT8 ? 0 : 1), 62);
  const std::int64_t limit = std::clamp<std::int64_t>(needs.limit.value_or(largest), 1, largest);
  if (is_called("position") && tensor.dims_size() > 0)
    return fill("positions from 0", [&](std::int64_t at) { return (at % *tensor.dims().rbegin()) % limit; });
  if (needs.limit)
    return fill(fmt::format("random indices below {}", limit),
                [&](std::int64_t) { return random() % limit; });
  if (dtype == TensorProto::UINT8)
    return fill("random bytes", [&](std::int64_t) { return random() % pixel_levels; });
  return fill("ones", [](std::int64_t) { return 1; });
}

}  // namespace onnx_lsp
