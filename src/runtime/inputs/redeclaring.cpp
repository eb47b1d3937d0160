#include "onnx_lsp/runtime/inputs/redeclaring.h"

#include "onnx_lsp/analysis/decoder_mask.h"

namespace onnx_lsp {
namespace {

/// Each input's rank is guessed by itself for no more inputs than this. The rest share one guess.
constexpr size_t most_guesses = 8;

auto error_count(const Inference& inference) {
  return std::ranges::count(inference.faults, Severity::Error, &Diagnostic::severity);
}

onnx::TensorShapeProto& shape_of_input(Model& model, const Value& input) {
  onnx::ValueInfoProto& declared = *model.proto().mutable_graph()->mutable_input(input.position);
  return *declared.mutable_type()->mutable_tensor_type()->mutable_shape();
}

/// Lists the axes of the inputs whose names are formulas, each with its input.
std::vector<std::pair<const Value*, int>> formula_axes(const Snapshot& snapshot) {
  std::vector<std::pair<const Value*, int>> found;
  for (const Value* input : snapshot.index().main().inputs) {
    if (input == nullptr || input->initializer != nullptr || snapshot.facts(*input).kind != Kind::Tensor)
      continue;
    const Dims shape = snapshot.facts(*input).shape.value_or(Dims());
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis].is_formula() && shape[axis].symbols() != std::vector{shape[axis]})
        found.emplace_back(input, axis);
    }
  }
  return found;
}

}  // namespace

std::unique_ptr<const Snapshot> with_guessed_ranks(const Snapshot& snapshot,
                                                   const std::vector<const Value*>& inputs) {
  Model model = snapshot.model().copy();
  for (size_t first = 0; first < std::min(inputs.size(), most_guesses); ++first) {
    const auto declare = [&](int rank) {
      for (const Value* input :
           std::span(inputs).subspan(first, first + 1 < most_guesses ? 1 : inputs.size() - first)) {
        onnx::TensorShapeProto& shape = shape_of_input(model, *input);
        shape.clear_dim();
        while (shape.dim_size() < rank) shape.add_dim();
      }
    };
    std::pair<std::ptrdiff_t, int> best{PTRDIFF_MAX, 0};
    for (const int rank : {2, 4, 3, 1, 5, 0}) {
      declare(rank);
      const Index index(model, &snapshot.registry());
      const auto errors = error_count(infer(index, {.registry = snapshot.shared_registry()}));
      if (errors < best.first) best = {errors, rank};
      if (errors == 0) break;
    }
    declare(best.second);
  }
  return snapshot_of(std::move(model), snapshot);
}

bool has_formula_axis(const Snapshot& snapshot) { return !formula_axes(snapshot).empty(); }

std::unique_ptr<const Snapshot> with_free_axes(const Snapshot& snapshot) {
  Model model = snapshot.model().copy();
  for (const auto& [input, axis] : formula_axes(snapshot))
    shape_of_input(model, *input).mutable_dim(axis)->Clear();
  return snapshot_of(std::move(model), snapshot);
}

bool is_sound_at(const Snapshot& snapshot, const Bindings& sizes) {
  const Inference bound =
      infer(snapshot.index(), {.bindings = sizes, .registry = snapshot.shared_registry()});
  std::vector<Facts> inputs;
  for (const Value* input : snapshot.index().main().inputs)
    inputs.push_back(input != nullptr ? bound.of(*input) : Facts());
  return error_count(bound) == 0 && !differ(mask_excess(snapshot.index(), inputs), 0);
}

}  // namespace onnx_lsp
