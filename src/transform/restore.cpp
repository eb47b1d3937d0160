#include "onnx_lsp/transform/restore.h"
#include <google/protobuf/reflection.h>
#include "onnx_lsp/analysis/matching.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Whether ONNX text has no syntax for a field. One that is not listed here, and is not printed, would be
/// lost.
bool lacks_syntax(const FieldDescriptor& field) {
  const std::string_view name = field.name();
  const auto* owner = field.containing_type();
  if (name == "doc_string")
    return owner != onnx::ModelProto::descriptor() && owner != FunctionProto::descriptor();
  if (name == "metadata_props") return owner != onnx::ModelProto::descriptor();
  return name == "denotation" || name == "segment" || name == "training_info" || name == "configuration" ||
         name == "device_configurations" || name == "quantization_annotation";
}

void copy_field(Message& to, const Message& from, const FieldDescriptor& field) {
  const auto& reflection = *to.GetReflection();
  if (field.is_repeated()) {
    for (const Message& item : reflection.GetRepeatedFieldRef<Message>(from, &field))
      reflection.AddMessage(&to, &field)->CopyFrom(item);
  } else if (field.message_type() != nullptr) {
    reflection.MutableMessage(&to, &field)->CopyFrom(reflection.GetMessage(from, &field));
  } else {
    reflection.SetString(&to, &field, reflection.GetString(from, &field));
  }
}

/// Text cannot tell a field that is set to its default from one that is not set.
void carry_presence(Message& to, const Message& from, const FieldDescriptor& field) {
  const auto& reflection = *to.GetReflection();
  const bool had = reflection.HasField(from, &field);
  if (had == reflection.HasField(to, &field)) return;
  const auto settle = [&](auto get, auto set, const auto& nothing) {
    if ((reflection.*get)(had ? from : to, &field) != nothing) return;
    had ? (reflection.*set)(&to, &field, nothing) : reflection.ClearField(&to, &field);
  };
  using Reflection = google::protobuf::Reflection;
  using SetString = void (Reflection::*)(Message*, const FieldDescriptor*, std::string) const;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return settle(&Reflection::GetString, static_cast<SetString>(&Reflection::SetString), std::string());
    case FieldDescriptor::CPPTYPE_INT64: return settle(&Reflection::GetInt64, &Reflection::SetInt64, 0);
    case FieldDescriptor::CPPTYPE_INT32: return settle(&Reflection::GetInt32, &Reflection::SetInt32, 0);
    case FieldDescriptor::CPPTYPE_ENUM:
      return settle(&Reflection::GetEnumValue, &Reflection::SetEnumValue, 0);
    default: return;
  }
}

/// Carries over a message's own fields, and not those of the messages in it.
void carry_fields(Message& to, const Message& from) {
  const auto& reflection = *to.GetReflection();
  if (!reflection.GetUnknownFields(from).empty())
    reflection.MutableUnknownFields(&to)->MergeFrom(reflection.GetUnknownFields(from));
  const auto has = [&](const Message& message, const FieldDescriptor& field) {
    return field.is_repeated() ? reflection.FieldSize(message, &field) > 0
                               : reflection.HasField(message, &field);
  };
  for (int at = 0; at < to.GetDescriptor()->field_count(); ++at) {
    const FieldDescriptor& field = *to.GetDescriptor()->field(at);
    if (has(from, field) == has(to, field)) continue;
    if (lacks_syntax(field)) {
      if (has(from, field)) copy_field(to, from, field);
    } else if (!field.is_repeated() && field.real_containing_oneof() == nullptr &&
               (to.GetDescriptor() != TensorProto::descriptor() || !is_data_field(field.number()))) {
      carry_presence(to, from, field);
    }
  }
}

/// Calls `carry` on each item and the next original that has its key.
template <class Item, class Key, class OldKey, class Carry>
void carry_each(Repeated<Item>& items, const Repeated<Item>& originals, const Key& key, const OldKey& old_key,
                const Carry& carry) {
  absl::flat_hash_map<std::string_view, absl::InlinedVector<const Item*, 1>> left;
  for (const Item& original : originals | std::views::reverse)
    left[std::invoke(old_key, original)].push_back(&original);
  for (Item& item : items) {
    const auto found = left.find(std::invoke(key, item));
    if (found == left.end() || found->second.empty()) continue;
    carry(item, *found->second.back());
    found->second.pop_back();
  }
}

template <class Item, class Carry>
void carry_in_order(Repeated<Item>& items, const Repeated<Item>& originals, const Carry& carry) {
  for (int at = 0; at < std::min(items.size(), originals.size()); ++at) carry(items[at], originals[at]);
}

void carry_opsets(Opsets& to, const Opsets& from) {
  carry_each(to, from, &onnx::OperatorSetIdProto::domain, &onnx::OperatorSetIdProto::domain, carry_fields);
}

void carry_type(onnx::TypeProto& to, const onnx::TypeProto& from) {
  if (text_type(to) == text_type(from)) return to.CopyFrom(from);
  carry_fields(to, from);
  if (to.has_sequence_type())
    carry_type(*to.mutable_sequence_type()->mutable_elem_type(), from.sequence_type().elem_type());
  if (to.has_optional_type())
    carry_type(*to.mutable_optional_type()->mutable_elem_type(), from.optional_type().elem_type());
  if (!to.has_tensor_type() || !from.has_tensor_type()) return;
  carry_fields(*to.mutable_tensor_type(), from.tensor_type());
  const auto& shape = from.tensor_type().shape();
  if (to.tensor_type().has_shape() && to.tensor_type().shape().dim_size() == shape.dim_size())
    carry_in_order(*to.mutable_tensor_type()->mutable_shape()->mutable_dim(), shape.dim(), carry_fields);
}

void carry_declaration(onnx::ValueInfoProto& to, const onnx::ValueInfoProto& from) {
  carry_fields(to, from);
  if (from.has_type() && to.has_type() == (from.type().value_case() != onnx::TypeProto::VALUE_NOT_SET))
    carry_type(*to.mutable_type(), from.type());
}

/// Data that is malformed is written as `...`, and read as left out.
bool reads_the_same(const TensorProto& read, const TensorProto& original) {
  const std::string written = text_tensor(original, "");
  if (!written.ends_with("...")) return text_tensor(read, "") == written;
  return find_reference(read).value_or(Reference()).storage == Storage::Omitted &&
         std::ranges::equal(read.dims(), original.dims()) &&
         dtype_name(read.data_type()) == dtype_name(original.data_type());
}

void carry_tensor(TensorProto& to, const TensorProto& from) {
  const auto reference = find_reference(to);
  const auto old = find_reference(from);
  if ((!old || old->storage != Storage::Embedded) && reads_the_same(to, from)) {
    const std::string name = to.name();
    to = from;
    if (to.name() != name) to.set_name(name);
    return;
  }
  if (to.data_type() == 0 && dtype_name(from.data_type()) == "?") to.set_data_type(from.data_type());
  carry_fields(to, from);
  const bool was_raw =
      old ? old->storage != Storage::Omitted && old->field == TensorProto::kRawDataFieldNumber
          : from.has_raw_data();
  if (reference || !was_raw || bit_width(to.data_type()) == 0) return;
  to.set_raw_data(raw_bytes(to));
  for (const auto clear :
       {&TensorProto::clear_float_data, &TensorProto::clear_double_data, &TensorProto::clear_int32_data,
        &TensorProto::clear_int64_data, &TensorProto::clear_uint64_data})
    (to.*clear)();
}

/// Carries over a tensor whose name the text may have left out.
void carry_unnamed(TensorProto& to, const TensorProto& from) {
  if (!to.has_name() && from.has_name()) to.set_name(from.name());
  carry_tensor(to, from);
}

void carry_sparse(onnx::SparseTensorProto& to, const onnx::SparseTensorProto& from) {
  carry_fields(to, from);
  carry_unnamed(*to.mutable_values(), from.values());
  carry_unnamed(*to.mutable_indices(), from.indices());
  if (!from.has_values() && to.values().ByteSizeLong() == 0) to.clear_values();
  if (!from.has_indices() && to.indices().ByteSizeLong() == 0) to.clear_indices();
}

/// Carries over an attribute, but for its graphs, which are scopes and are carried as such.
void carry_attribute(AttributeProto& to, const AttributeProto& from) {
  const AttributeType element = element_of(to.type());
  const bool has_parts =
      to.ref_attr_name().empty() && (element == AttributeProto::GRAPH || element == AttributeProto::TENSOR ||
                                     element == AttributeProto::SPARSE_TENSOR);
  if (!has_parts && !from.has_g() && from.graphs().empty() && text_attribute(to) == text_attribute(from))
    return to.CopyFrom(from);
  carry_fields(to, from);
  if (to.has_t()) carry_unnamed(*to.mutable_t(), from.t());
  if (to.has_sparse_tensor()) carry_sparse(*to.mutable_sparse_tensor(), from.sparse_tensor());
  if (to.has_tp()) carry_type(*to.mutable_tp(), from.tp());
  carry_in_order(*to.mutable_tensors(), from.tensors(), carry_unnamed);
  carry_in_order(*to.mutable_sparse_tensors(), from.sparse_tensors(), carry_sparse);
  carry_in_order(*to.mutable_type_protos(), from.type_protos(), carry_type);
}

void carry_attributes(Repeated<AttributeProto>& to, const Repeated<AttributeProto>& from) {
  if (!to.empty()) carry_each(to, from, &AttributeProto::name, &AttributeProto::name, carry_attribute);
}

/// Carries what text cannot say from the original model to the edited one. The index points into the edited
/// model, so its names are taken before anything in that is replaced.
class Carrier {
 public:
  Carrier(Model& edited, const Model& original)
      : edited_(edited),
        original_(original),
        index_(edited),
        old_index_(original),
        matching_(index_, old_index_, true),
        renames_(index_.scopes().size()) {
    for (const Value& value : index_.values()) {
      const Value* old = matching_.of(value);
      if (old == nullptr || old->name == value.name) continue;
      renames_[value.scope->id].old_names[value.name] = old->name;
      renames_[value.scope->id].new_names[old->name] = value.name;
    }
  }

  void run() {
    onnx::ModelProto& model = edited_.proto();
    carry_fields(model, original_.proto());
    carry_opsets(*model.mutable_opset_import(), original_.proto().opset_import());
    using Entry = onnx::StringStringEntryProto;
    carry_each(*model.mutable_metadata_props(), original_.proto().metadata_props(), &Entry::key, &Entry::key,
               carry_fields);
    for (const Scope& scope : index_.scopes()) {
      const Scope* old = matching_.of(scope);
      if (old == nullptr) continue;
      if (scope.graph != nullptr) graph(scope, const_cast<GraphProto&>(*scope.graph), *old->graph);
      if (scope.function != nullptr)
        function(scope, const_cast<FunctionProto&>(*scope.function), *old->function);
      for (const Node* each : scope.nodes) {
        if (const Node* partner = matching_.of(*each))
          node(scope, const_cast<NodeProto&>(*each->proto), *partner->proto);
      }
    }
    for (auto& training : *model.mutable_training_info()) rename_in_training(training);
  }

 private:
  using Names = absl::flat_hash_map<std::string, std::string>;
  struct Renames {
    Names old_names;
    Names new_names;
  };

  /// The other name of a value of this scope or one around it.
  [[nodiscard]] const std::string& other_name(const Scope& scope, Names Renames::* direction,
                                              const std::string& name) const {
    for (const Scope* in = &scope; in != nullptr; in = in->parent()) {
      const Names& names = renames_[in->id].*direction;
      if (const auto found = names.find(name); found != names.end()) return found->second;
    }
    return name;  // NOLINT(bugprone-return-const-ref-from-parameter): each caller's name outlives the result
  }

  void rename(const Scope& scope, std::string& name) const {
    name = other_name(scope, &Renames::new_names, name);
  }

  template <class Item, class Name, class Carry>
  void values(const Scope& scope, Repeated<Item>& to, const Repeated<Item>& from, const Name& name,
              const Carry& carry) const {
    const auto old_name = [&](const Item& item) -> std::string_view {
      return other_name(scope, &Renames::old_names, std::invoke(name, item));
    };
    carry_each(to, from, old_name, name, carry);
  }

  void graph(const Scope& scope, GraphProto& to, const GraphProto& from) const {
    if (scope.owner != nullptr && to.name() == plain_name(from.name())) to.set_name(from.name());
    carry_fields(to, from);
    values(scope, *to.mutable_input(), from.input(), &onnx::ValueInfoProto::name, carry_declaration);
    values(scope, *to.mutable_output(), from.output(), &onnx::ValueInfoProto::name, carry_declaration);
    values(scope, *to.mutable_value_info(), from.value_info(), &onnx::ValueInfoProto::name,
           carry_declaration);
    values(scope, *to.mutable_initializer(), from.initializer(), &TensorProto::name, carry_tensor);
    values(
        scope, *to.mutable_sparse_initializer(), from.sparse_initializer(),
        [](const onnx::SparseTensorProto& each) -> const std::string& { return each.values().name(); },
        carry_sparse);
    for (auto& annotation : *to.mutable_quantization_annotation()) {
      if (annotation.has_tensor_name()) rename(scope, *annotation.mutable_tensor_name());
      for (auto& entry : *annotation.mutable_quant_parameter_tensor_names()) {
        if (entry.has_value()) rename(scope, *entry.mutable_value());
      }
    }
  }

  void function(const Scope& scope, FunctionProto& to, const FunctionProto& from) const {
    carry_fields(to, from);
    carry_opsets(*to.mutable_opset_import(), from.opset_import());
    carry_attributes(*to.mutable_attribute_proto(), from.attribute_proto());
    values(scope, *to.mutable_value_info(), from.value_info(), &onnx::ValueInfoProto::name,
           carry_declaration);
    carry_each(*to.mutable_attribute_proto(), from.attribute_proto(), &AttributeProto::name,
               &AttributeProto::name, [](auto& each, const auto& old) {
                 if (each.has_g()) lone_graph(*each.mutable_g(), old.g());
                 carry_in_order(*each.mutable_graphs(), old.graphs(), lone_graph);
               });
  }

  /// A function's default that is a graph is no scope of the model.
  static void lone_graph(GraphProto& to, const GraphProto& from) {
    if (to.name() == plain_name(from.name())) to.set_name(from.name());
    Model edited;
    Model original;
    *edited.proto().mutable_graph() = to;
    *original.proto().mutable_graph() = from;
    Carrier(edited, original).run();
    to = edited.proto().graph();
  }

  void node(const Scope& scope, NodeProto& to, const NodeProto& from) const {
    carry_fields(to, from);
    carry_attributes(*to.mutable_attribute(), from.attribute());
    for (auto& configuration : *to.mutable_device_configurations()) {
      for (auto& sharding : *configuration.mutable_sharding_spec()) {
        if (sharding.has_tensor_name()) rename(scope, *sharding.mutable_tensor_name());
      }
    }
  }

  /// A training step runs as one graph with the main one, and its bindings name the main one's initializers.
  void rename_in_training(onnx::TrainingInfoProto& training) const {
    for (auto* bindings : {training.mutable_initialization_binding(), training.mutable_update_binding()}) {
      for (auto& binding : *bindings) {
        if (binding.has_key()) rename(index_.main(), *binding.mutable_key());
      }
    }
    if (training.has_algorithm()) rename_reads(*training.mutable_algorithm());
  }

  void rename_reads(GraphProto& graph) const {
    for (auto& each : *graph.mutable_node()) {
      for (std::string& input : *each.mutable_input()) rename(index_.main(), input);
      for_each_body(each, [&](const GraphProto& body, const AttributeProto&) {
        rename_reads(const_cast<GraphProto&>(body));
      });
    }
  }

  Model& edited_;
  const Model& original_;
  const Index index_;
  const Index old_index_;
  const Matching matching_;
  /// The renamed values of each scope, by scope id.
  std::vector<Renames> renames_;
};

}  // namespace

Model restore_fields_from_base(const Model& model, Notes& notes, const fs::path& target) {
  Model edited = model.copy();
  if (model.is_binary || !model.made_from) return edited;
  if (base_candidates(model, model.made_from->location).empty() && Base::is_at(model, target))
    edited.base = target;
  const Provenance text = edited;
  const auto base = Base::find(text);
  if (!base) {
    if (model.is_in_editor()) throw BaseError(BaseError::Cause::Missing, model, model.made_from->location);
    if (!model.made_from->is_optional) {
      notes.push_back(
          fmt::format("{} is missing, so what only it holds, such as node metadata, is left out; if it has "
                      "moved, put it beside the text",
                      quote(model.made_from->location)));
    }
    return edited;
  }
  // Refuses a reference that has no checksum, before the base's own are among them.
  WeightReader text_weights(edited);
  change_tensors(edited, Storage::Embedded,
                 [&](const TensorProto& tensor, const Reference&) { text_weights.probe(tensor); });

  const Model original = base->original();
  Carrier(edited, original).run();
  WeightReader weights(original);
  change_tensors(edited, Storage::Embedded, [&](TensorProto& tensor, const Reference& reference) {
    if (reference.checksum.empty()) set_entry(tensor, checksum_key, weights.checksum(tensor));
    if (reference.location == base->file().filename().string())
      set_entry(tensor, "location", model.made_from->location);
  });
  return edited;
}

}  // namespace onnx_lsp
