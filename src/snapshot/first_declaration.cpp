// Writes the first declaration of an unknown operator. It fits every use in the model, and claims no more of
// the results than the model states.

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/snapshot/declared.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// An input or an output of the declaration.
struct Parameter {
  std::string name;
  /// What is known of it at each use. It is of an unknown kind where the use leaves it out.
  std::vector<Facts> facts;
  /// The type to declare, if any.
  onnx::TypeProto type;

  [[nodiscard]] std::string text() const {
    return type.has_tensor_type() ? text_type(type) + " " + name : name;
  }
};

bool is_stated(const Facts& facts) { return facts.kind != Kind::Unknown; }

/// Gives the dtype and the rank that some tensors share, with no sizes. Its dtype is 0 if they share none.
template <class Range>
Facts common_type(Range all) {
  if (all.begin() == all.end()) return {};
  Facts common = Facts::tensor(all.begin()->dtype, all.begin()->shape);
  for (const Facts& each : all) {
    if (each.kind != Kind::Tensor || each.dtype != common.dtype) return {};
    if (common.shape && (!each.shape || each.shape->size() != common.shape->size())) common.shape.reset();
  }
  if (common.shape) common.shape = Dims(common.shape->size());
  return common;
}

class DeclarationWriter {
 public:
  DeclarationWriter(const Index& index, const Inference& inference, const Node& node)
      : node_(node), inference_(inference) {
    for (const Node& each : index.nodes()) {
      if (each.callee == nullptr && each.proto->op_type() == node.proto->op_type() &&
          each.proto->domain() == node.proto->domain())
        uses_.push_back(&each);
    }
    inputs_ = parameters("x", &Node::inputs);
    outputs_ = parameters("y", &Node::outputs);
  }

  std::string text() {
    const std::string body = notes_on_inputs() + results();
    const auto listed = [](const std::vector<Parameter>& all) {
      return fmt::to_string(fmt::join(all | std::views::transform(&Parameter::text), ", "));
    };
    return fmt::format("<domain: {}, opset_import: [\"\" : {}]>\n{}{} ({}) => ({}) {{\n{}}}\n",
                       text_string(node_.proto->domain()), newest_opset("").value_or(0),
                       text_name(node_.proto->op_type()), attributes(), listed(inputs_), listed(outputs_),
                       body);
  }

 private:
  [[nodiscard]] std::vector<Parameter> parameters(std::string_view stem, Values Node::* list) const {
    size_t count = 0;
    for (const Node* use : uses_) count = std::max(count, (use->*list).size());
    std::vector<Parameter> found(count);
    for (size_t at = 0; at < count; ++at) {
      found[at].name = count == 1 ? std::string(stem) : fmt::format("{}{}", stem, at);
      for (const Node* use : uses_) {
        const Value* value = value_at(use->*list, at);
        found[at].facts.push_back(value != nullptr ? inference_.of(*value) : Facts());
      }
    }
    return found;
  }

  /// An attribute that some use leaves out gets a default, which makes it optional.
  [[nodiscard]] std::string attributes() const {
    std::vector<const AttributeProto*> all;
    absl::flat_hash_map<std::string_view, size_t> counts;
    for (const Node* use : uses_) {
      for (const auto& each : use->proto->attribute()) {
        if (!counts.contains(each.name())) all.push_back(&each);
        // A call may leave out an attribute that its function passes on.
        counts[each.name()] += each.ref_attr_name().empty() ? 1 : 0;
      }
    }
    std::vector<std::string> texts;
    for (const auto* each : all) {
      AttributeProto empty;
      empty.set_name(each->name());
      empty.set_type(each->type());
      if (each->type() == AttributeProto::TENSOR) {
        empty.mutable_t()->set_data_type(TensorProto::FLOAT);
        empty.mutable_t()->add_float_data(0);
      }
      texts.push_back(counts[each->name()] >= uses_.size() ? text_name(each->name()) : text_attribute(empty));
    }
    return texts.empty() ? "" : fmt::format(" <{}>", fmt::join(texts, ", "));
  }

  [[nodiscard]] std::string notes_on_inputs() const {
    std::string text;
    for (int at = 0; at < std::ssize(inputs_); ++at) {
      const auto leaves_out = [&](const Node* use) {
        return at >= use->proto->input_size() || use->proto->input(at).empty();
      };
      if (std::ranges::any_of(uses_, leaves_out))
        text += fmt::format("  has_{0} = OptionalHasElement ({0})\n", inputs_[at].name);
      if (const Value* input = value_at(node_.inputs, at))
        text += fmt::format("  # At this use, {} is {}.\n", inputs_[at].name,
                            printable(describe(inference_.of(*input))));
    }
    return text;
  }

  /// Whether each use that states nothing of an output is like one that does: in its attributes, and with
  /// `with_dtypes` in the dtypes of its inputs.
  [[nodiscard]] bool holds_for_all_uses(const Parameter& output, bool with_dtypes) const {
    absl::flat_hash_map<std::string, bool> has_stated;
    for (size_t at = 0; at < uses_.size(); ++at) {
      std::string key;
      for (const auto& each : uses_[at]->proto->attribute()) key += each.SerializeAsString();
      for (const Parameter& each : inputs_)
        key += with_dtypes ? static_cast<char>(each.facts[at].dtype) : ' ';
      has_stated[key] |= is_stated(output.facts[at]);
    }
    return std::ranges::all_of(has_stated, [](const auto& each) { return each.second; });
  }

  /// Finds an input that has the output's very type and shape wherever the model states those.
  [[nodiscard]] const Parameter* input_like(const Parameter& output) const {
    if (!holds_for_all_uses(output, false)) return nullptr;
    const auto found = std::ranges::find_if(inputs_, [&](const Parameter& input) {
      return std::ranges::equal(output.facts, input.facts, [](const Facts& result, const Facts& given) {
        return is_stated(given) &&
               (!is_stated(result) ||
                (result.kind == Kind::Tensor && result.shape && given.kind == Kind::Tensor &&
                 result.dtype == given.dtype && result.shape == given.shape));
      });
    });
    return found != inputs_.end() ? &*found : nullptr;
  }

  /// Gives the body, or else the outputs their types.
  std::string results() {
    std::string body;
    if (std::ranges::all_of(outputs_, [&](const Parameter& each) { return input_like(each) != nullptr; })) {
      for (const Parameter& each : outputs_)
        body += fmt::format("  {} = Identity ({})\n", each.name, input_like(each)->name);
      return "  # These nodes give each result its type and shape. What they compute does not matter.\n" +
             body;
    }
    for (Parameter& output : outputs_) {
      Facts type = common_type(output.facts | std::views::filter(is_stated));
      if (type.dtype == 0 || !holds_for_all_uses(output, true)) continue;
      if (!std::ranges::all_of(output.facts, is_stated) && !are_ranks_fixed()) type.shape.reset();
      for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis)
        (*type.shape)[axis] = size_of(output, axis);
      write_type(type, output.type);
    }
    return "  # To say more of a result, give it a type above, or put nodes here that give its type and "
           "shape,\n"
           "  # such as Identity. What they compute does not matter.\n";
  }

  [[nodiscard]] bool are_ranks_fixed() const {
    return std::ranges::all_of(inputs_, [](const Parameter& input) {
      return common_type(input.facts | std::views::filter(is_stated)).shape.has_value();
    });
  }

  /// Gives a size of an output as the number that every use states, or else by the name of an input's size.
  Dim size_of(const Parameter& output, size_t axis) {
    const auto size_in = [&](const Facts& facts) { return facts.shape ? (*facts.shape)[axis] : Dim(); };
    Dim first = size_in(output.facts.front());
    if (first.integer() &&
        std::ranges::all_of(output.facts, [&](const Facts& each) { return size_in(each) == first; }))
      return first;
    // A number that only some uses state may equal an input's by chance.
    if (!std::ranges::all_of(output.facts, is_stated) &&
        std::ranges::none_of(output.facts, [&](const Facts& each) { return size_in(each).is_formula(); }))
      return {};
    for (Parameter& input : inputs_) {
      const Facts type = common_type(std::span<const Facts>(input.facts));
      for (int own = 0; type.dtype != 0 && type.shape && own < std::ssize(*type.shape); ++own) {
        const auto agree = [&](const Facts& result, const Facts& given) {
          return !is_stated(result) || (given.shape && size_in(result) == (*given.shape)[own]);
        };
        if (!std::ranges::equal(output.facts, input.facts, agree)) continue;
        if (!input.type.has_tensor_type()) write_type(type, input.type);
        const std::string name = fmt::format("{}_dim{}", input.name, own);
        input.type.mutable_tensor_type()->mutable_shape()->mutable_dim(own)->set_dim_param(name);
        return Dim::symbol(name);
      }
    }
    return {};
  }

  const Node& node_;
  const Inference& inference_;
  /// All the nodes of the operator.
  std::vector<const Node*> uses_;
  std::vector<Parameter> inputs_;
  std::vector<Parameter> outputs_;
};

}  // namespace

bool is_exporter_fallback(const Node& node) {
  const std::string& domain = node.proto->domain();
  return node.proto->op_type() == "ATen" || domain == "org.pytorch.aten" || domain == "aten" ||
         domain == "prim";
}

std::string start_of_declaration(const Snapshot& snapshot, const Node& node) {
  if (!snapshot.inference().is_bound)
    return DeclarationWriter(snapshot.index(), snapshot.inference(), node).text();
  // A bound size is a number only for now.
  const Inference unbound = infer(snapshot.index(), {.registry = snapshot.shared_registry()});
  return DeclarationWriter(snapshot.index(), unbound, node).text();
}

}  // namespace onnx_lsp
