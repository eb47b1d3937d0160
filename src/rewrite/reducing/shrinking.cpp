#include "onnx_lsp/rewrite/reducing/shrinking.h"

#include <set>

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/storage/placement.h"
#include "onnx_lsp/transform/renaming.h"

namespace onnx_lsp {
namespace {

/// The part of an axis that is kept. Without a start, it is around the spot.
struct KeptWindow {
  std::int64_t length = 0;
  std::optional<std::int64_t> start;
};
/// The window of the axes of each size.
using Windows = std::map<std::int64_t, KeptWindow, std::greater<>>;

size_t count_errors(const Snapshot& model) {
  return std::ranges::count(model.diagnostics(), Severity::Error, &Diagnostic::severity);
}

bool is_list_of_sizes(const Value& value) {
  return is_resizing(value) || std::ranges::any_of(value.uses, [](const Use& use) {
           return use.input >= first_list_input(use.node->proto->op_type());
         });
}

/// The shapes of a model's results are declared as they are inferred.
std::unique_ptr<const Snapshot> redeclared(Model model, const Snapshot& like) {
  GraphProto& graph = *model.proto().mutable_graph();
  graph.clear_value_info();
  for (auto& output : *graph.mutable_output()) for_each_of<Dimension>(output, &Dimension::Clear);
  const auto inferred = snapshot_of(model.copy(), like);
  for (auto& output : *graph.mutable_output()) {
    const Value* value = inferred->index().main().find(output.name());
    if (value == nullptr || !inferred->facts(*value).shape || inferred->facts(*value).dtype == 0) continue;
    output.clear_type();
    write_type(inferred->facts(*value), *output.mutable_type());
  }
  return snapshot_of(std::move(model), like);
}

class Cropper {
 public:
  enum class Form : std::uint8_t {
    /// The inputs keep the names of their sizes.
    Dynamic,
    Fixed,
    /// The sizes are fixed, and the tensors that would be cropped are inputs, so that no weight is read.
    Outline,
  };

  Cropper(const Snapshot& model, const Spot& spot) : model_(model), spot_(spot) {}

  [[nodiscard]] std::set<std::int64_t, std::greater<>> sizes() const {
    std::set<std::int64_t, std::greater<>> found;
    for (const Value* value : model_.index().main().values) {
      if (is_cropped(*value))
        found.insert(value->initializer->dims().begin(), value->initializer->dims().end());
      if (value->origin != Origin::Input || value->initializer != nullptr) continue;
      for (const Dim& size : model_.facts(*value).shape.value_or(Dims()))
        found.insert(size.integer().value_or(0));
    }
    std::erase_if(found, [](std::int64_t size) { return size <= 1; });
    return found;
  }

  [[nodiscard]] std::unique_ptr<const Snapshot> cropped(const Windows& windows, Form form) const {
    const auto resized = [&](std::int64_t size) {
      return windows.contains(size) ? windows.at(size).length : size;
    };
    Model model = model_.model().copy();
    GraphProto& graph = *model.proto().mutable_graph();
    for (auto& input : *graph.mutable_input())
      for_each_of<Dimension>(input, [&](Dimension& each) {
        each.has_dim_value() ? each.set_dim_value(resized(each.dim_value())) : void();
      });
    for (NodeProto& node : *graph.mutable_node()) {
      for (AttributeProto& each : *node.mutable_attribute()) {
        if (is_among(each.name(), "group hidden_size kv_num_heads num_heads q_num_heads"))
          each.set_i(resized(each.i()));
      }
    }
    for (TensorProto& tensor : *graph.mutable_initializer()) {
      const Value& value = *model_.index().main().find(tensor.name());
      const bool is_outlined = form == Form::Outline && is_cropped(value);
      if (is_outlined) {
        std::ranges::transform(tensor.dims(), tensor.mutable_dims()->begin(), resized);
      } else if (is_cropped(value) || is_integer(tensor.data_type())) {
        tensor = read_stored(model_.model(), tensor);
        if (is_cropped(value)) tensor = crop(tensor, windows);
        follow_sizes(value, tensor, resized);
        tensor.set_name(std::string(value.name));
        store_new_weight(model, tensor);
      }
      auto input = std::ranges::find(*graph.mutable_input(), tensor.name(), &onnx::ValueInfoProto::name);
      if (is_outlined || (form != Form::Dynamic && input != graph.mutable_input()->end())) {
        auto& declared = input != graph.mutable_input()->end() ? *input : *graph.add_input();
        declared.set_name(tensor.name());
        declared.clear_type();
        write_type(Facts::tensor(tensor.data_type(), Dims(tensor.dims().begin(), tensor.dims().end())),
                   *declared.mutable_type());
      }
      if (is_outlined) tensor.clear_name();
    }
    drop_if(*graph.mutable_initializer(), [](const TensorProto& each) { return each.name().empty(); });
    return redeclared(std::move(model), model_);
  }

 private:
  static bool is_cropped(const Value& value) {
    return value.initializer != nullptr && bit_width(value.initializer->data_type()) >= CHAR_BIT &&
           !is_list_of_sizes(value);
  }

  /// The sizes in the target of a Reshape follow their axes, and an index that was in range stays so.
  void follow_sizes(const Value& value, TensorProto& tensor,
                    absl::FunctionRef<std::int64_t(std::int64_t)> resized) const {
    for (const Use& use : value.uses) {
      const bool is_shape =
          is_op(use.node, "ConstantOfShape") || (use.input == 1 && is_op(use.node, "Expand Reshape"));
      if (!is_shape && (use.input != 1 || !is_op(use.node, "Gather GatherElements"))) continue;
      const Value* data = use.node->inputs.front();
      const auto shape =
          data->initializer != nullptr ? facts_of(*data->initializer).shape : model_.facts(*data).shape;
      const auto axis =
          static_cast<size_t>(from_start(integer_of(*use.node, "axis"), shape ? shape->size() : 0));
      const std::int64_t length = shape && axis < shape->size() ? (*shape)[axis].integer().value_or(0) : 0;
      const std::string old = std::exchange(*tensor.mutable_raw_data(), "");
      for (std::int64_t at = 0, count = element_count(tensor).value_or(0); at < count; ++at) {
        const std::int64_t number = integer_at(old, tensor.data_type(), at);
        append_integer(tensor, is_shape                               ? resized(number)
                               : number >= -length && number < length ? number % resized(length)
                                                                      : number);
      }
      return;
    }
  }

  /// An axis is matched with one of the spot's as broadcasting would, or else by its size.
  [[nodiscard]] std::int64_t start_of(const TensorProto& tensor, int axis, const KeptWindow& window) const {
    const std::int64_t size = tensor.dims(axis);
    auto own = std::ssize(spot_.shape) - tensor.dims_size() + axis;
    if (own < 0 || spot_.shape[own] != size) own = std::ranges::find(spot_.shape, size) - spot_.shape.begin();
    const std::int64_t place = own < std::ssize(spot_.place) ? spot_.place[own] : 0;
    return window.start.value_or(
        std::clamp<std::int64_t>(place - (window.length / 2), 0, size - window.length));
  }

  [[nodiscard]] TensorProto crop(const TensorProto& whole, const Windows& windows) const {
    TensorProto tensor = whole;
    for (int axis = 0, blocks = 1; axis < whole.dims_size();
         blocks *= static_cast<int>(tensor.dims(axis++))) {
      const auto window = windows.find(whole.dims(axis));
      if (window == windows.end() || tensor.raw_data().empty()) continue;
      const std::string old = std::exchange(*tensor.mutable_raw_data(), "");
      const size_t row = old.size() / blocks / whole.dims(axis);
      for (std::int64_t block = 0; block < blocks; ++block)
        tensor.mutable_raw_data()->append(
            old, ((block * whole.dims(axis)) + start_of(whole, axis, window->second)) * row,
            window->second.length * row);
      tensor.set_dims(axis, window->second.length);
    }
    return tensor;
  }

  const Snapshot& model_;
  const Spot& spot_;
};

}  // namespace

Spot find_spot(const Tensors& outputs) {
  for (const TensorProto& each : outputs) {
    for (std::int64_t at = 0, count = element_count(each).value_or(0);
         at < count && is_float(each.data_type()); ++at) {
      if (std::isfinite(real_at(each.raw_data(), each.data_type(), at))) continue;
      Spot spot{{each.dims().begin(), each.dims().end()}, Integers(each.dims_size())};
      for (int axis = each.dims_size() - 1; axis >= 0; at /= each.dims(axis--))
        spot.place[axis] = at % each.dims(axis);
      return spot;
    }
  }
  return {};
}

Model at_least_sizes(const Snapshot& model) {
  const Bindings least = model.valid_sizes().choose(1, 1);
  Model fixed = model.model().copy();
  for (auto& input : *fixed.proto().mutable_graph()->mutable_input()) {
    const Value* value = model.index().main().find(input.name());
    Facts facts = model.facts(*value);
    if (value->initializer != nullptr || !facts.shape) continue;
    for (Dim& size : *facts.shape) size = size_at(size, least).value_or(1);
    input.clear_type();
    write_type(facts, *input.mutable_type());
  }
  return redeclared(std::move(fixed), model)->model().copy();
}

void shrink(const Snapshot& model, const Spot& spot, const std::function<bool(Model)>& shows,
            const std::function<bool()>& may_go_on) {
  using enum Cropper::Form;
  const Cropper cropper(model, spot);
  const size_t errors = count_errors(*cropper.cropped({}, Outline));
  const auto is_valid = [&](const Windows& windows) {
    const auto outline = cropper.cropped(windows, Outline);
    return count_errors(*outline) == errors &&
           std::ranges::none_of(outline->index().values(), [&](const Value& each) {
             return each.producer != nullptr &&
                    std::ranges::count(outline->facts(each).shape.value_or(Dims()), Dim(0)) > 0;
           });
  };
  const auto with_least = [&](Windows windows, std::int64_t size) {
    constexpr std::int64_t last_in_a_row = 8;
    for (std::int64_t length = 1; length < size; length = length < last_in_a_row ? length + 1 : 2 * length) {
      windows[size] = {length};
      if (is_valid(windows)) return windows;
    }
    windows.erase(size);
    return windows;
  };
  const auto has_fault = [&](const Windows& windows, Cropper::Form form) {
    return may_go_on() && shows(cropper.cropped(windows, form)->model().copy());
  };
  Windows least;
  for (const std::int64_t size : cropper.sizes()) least = with_least(least, size);
  if (has_fault(least, Fixed) || least.empty() || has_fault(least, Dynamic)) return;
  Windows kept;
  for (const std::int64_t size : least | std::views::keys) {
    if (const Windows next = with_least(kept, size); next.contains(size) && has_fault(next, Dynamic))
      kept = next;
  }
  // The fault lies at some place of each other axis, or needs several.
  for (const std::int64_t size : least | std::views::keys) {
    for (KeptWindow window{kept.contains(size) ? 1 : size, 0}; window.length > 1;) {
      Windows next = kept;
      KeptWindow& half = next[size] = {(window.length + 1) / 2, window.start};
      if (!is_valid(next)) break;
      if (!has_fault(next, Dynamic)) {
        half.start = window.start.value_or(0) + window.length - half.length;
        if (!has_fault(next, Dynamic)) break;
      }
      window = half;
      kept = next;
    }
  }
}

}  // namespace onnx_lsp
