#include "onnx_lsp/compact/compact.h"

#include <absl/strings/str_join.h>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/scaled_integers.h"
#include "onnx_lsp/analysis/series.h"
#include "onnx_lsp/compact/page.h"
#include "onnx_lsp/compact/words.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/operator.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A repeat's heading that has more results than this names only those that later lines use.
constexpr size_t most_listed = 3;
constexpr size_t longest_title = 60;

std::string label(std::string_view text) { return printable(shortened(text, longest_title)); }

/// Gives the name to write before a literal, where its place does not say what it is, as in `axes=[1]`.
std::string_view role_of(const Node& node, size_t position, bool follows_gap) {
  if (node.schema == nullptr || position >= node.schema->inputs().size()) return "";
  const auto& parameter = node.schema->inputs()[position];
  const bool is_plain = position == 0 || node.inputs.size() <= 2 || parameter.GetName().size() == 1 ||
                        parameter.GetOption() == onnx::OpSchema::Variadic;
  return is_plain && !follows_gap ? std::string_view() : parameter.GetName();
}

bool is_graph(const AttributeProto& attribute) { return attribute.has_g() || !attribute.graphs().empty(); }

bool stands_below(const AttributeProto& attribute) {
  return is_graph(attribute) || list_length(attribute) > most_elements_written;
}

/// Gives the real number that a DequantizeLinear makes of one known integer, or else an empty text.
std::string dequantized_text(const Node& node, const Inference& inference) {
  const auto only = [&](size_t position) -> std::optional<double> {
    if (input_of(node, position) == nullptr) return 0;
    const Facts& facts = inference.of(*node.inputs[position]);
    if (facts.contents && facts.contents->size() == 1) return facts.contents->front().integer();
    return facts.reals && facts.reals->size() == 1 ? facts.reals->front().number() : std::nullopt;
  };
  const auto integer = only(0);
  const auto scale = only(1);
  const auto zero_point = only(2);
  return integer && scale && zero_point ? float_text(static_cast<float>((*integer - *zero_point) * *scale))
                                        : "";
}

/// Counts the operators of some lines, as in `4 Conv, 8 Add, 3 others`. The layers come first.
std::string operators_text(const CompactPlan& plan, std::span<const Node* const> lines) {
  struct Count {
    std::string_view op;
    bool is_layer;
    size_t nodes = 0;
  };
  std::vector<Count> counts;
  size_t others = 0;
  absl::flat_hash_map<std::string_view, size_t> places;
  for (const Node* node : lines) {
    const Module* known = plan.layer_of(*node);
    if (known != nullptr && known->layer->nodes.back() != node) continue;
    const std::string_view op = known != nullptr ? known->layer->name : node->proto->op_type();
    ++others;
    const auto [place, is_new] = places.try_emplace(op, counts.size());
    const KnownLayer* quantized = plan.quantized_layer_of(*node);
    const Operator* record = (quantized != nullptr ? quantized->calls.front() : node)->record;
    const bool is_layer =
        record != nullptr && (record->family == Family::Layer || record->family == Family::Attention);
    if (is_new) counts.push_back({op, is_layer && (known == nullptr || quantized != nullptr)});
    ++counts[place->second].nodes;
  }
  std::ranges::stable_sort(counts, std::greater{},
                           [](const Count& each) { return std::pair(each.is_layer, each.nodes); });
  std::vector<std::string> texts;
  for (const Count& each : counts | std::views::take(most_listed)) {
    texts.push_back(fmt::format("{} {}", each.nodes, label(each.op)));
    others -= each.nodes;
  }
  if (others > 0) texts.push_back(count_of(others, "other"));
  return absl::StrJoin(texts, ", ");
}

class CompactPrinter {
 public:
  CompactPrinter(const CompactPlan& plan, std::span<const Diagnostic> diagnostics, const CompactStyle& style)
      : plan_(plan),
        style_(style),
        names_(choose_names(plan)),
        words_(plan.inference, names_),
        page_(style.is_for_editor),
        is_placed_(plan.index.values().size()) {
    for (const Diagnostic& each : diagnostics) {
      if (each.severity > Severity::Warning) continue;
      faulty_.insert(plan.index.value_of(each.part));
      faulty_.insert(plan.index.value_of({each.part.owner, Role::Name}));
    }
  }

  View print() {
    const onnx::ModelProto& model = plan_.index.model().proto();
    if (!plan_.index.model().is_fragment) header(model);
    if (model.has_graph()) definition(plan_.index.main(), "graph ", label(model.graph().name()));
    for (const auto& function : model.functions()) {
      page_.start_line(0);
      const Scope& scope = *plan_.index.scope_of(&function);
      definition(scope, "function ", label(scope.path()));
    }
    return page_.finish();
  }

 private:
  void header(const onnx::ModelProto& model) {
    page_.start_line(0);
    page_.put("# ");
    if (!model.producer_name().empty())
      page_.put(label(model.producer_name() + (model.producer_version().empty() ? "" : " ") +
                      model.producer_version()) +
                ", ");
    page_.put(fmt::format("IR {}", model.ir_version()));
    for (const auto& opset : model.opset_import()) {
      page_.put(", ");
      page_.token(
          {&opset, Role::Opset},
          fmt::format("{} {}", opset.domain().empty() ? "opset" : label(opset.domain()), opset.version()));
    }
    page_.mark({&model, Role::Header}, 0);
  }

  void definition(const Scope& scope, std::string_view keyword, const std::string& name) {
    const TextOffset begin = page_.flush();
    page_.start_line(0);
    page_.put(keyword);
    page_.token({scope.proto(), Role::Name}, name);
    for (int at = 0; scope.function != nullptr && at < scope.function->attribute_proto_size(); ++at) {
      const AttributeProto& each = scope.function->attribute_proto(at);
      page_.start_line(0);
      page_.put(fmt::format("attribute {} = {}", label(each.name()),
                            is_graph(each) ? "graph" : CompactWords::attribute(nullptr, each)));
    }
    contents(scope, 0);
    page_.mark_lines({scope.proto()}, begin);
  }

  void end_with_type(std::string type, const Part& type_part, const Part& whole = {}) {
    for (const std::string& each : words_.take_definitions()) page_.insert_above("size " + each);
    page_.end_with_type(std::move(type), type_part, whole);
  }

  void declaration(std::string_view keyword, const Part& part, std::string_view name, const Value* value,
                   int depth) {
    page_.start_line(depth);
    page_.put(keyword);
    page_.token(part, value != nullptr ? names_[value->id] : label(name));
    const bool is_declared = value != nullptr && !value->declarations.empty();
    end_with_type(value != nullptr ? words_.type(*value) : "?",
                  {is_declared ? value->declarations.front() : nullptr, Role::Type});
  }

  /// Defines the sizes that have just been named, and gives the offset of the line after them.
  TextOffset start_fold(int depth) {
    for (const std::string& each : words_.take_definitions()) page_.add_wrapped(depth, "size " + each);
    return page_.flush();
  }

  /// Prints a list of inputs or outputs, with one heading for each series. `declare` prints the line of the
  /// value at a position, which a terminal gets only outside a series.
  void declarations(std::string_view keyword, const Values& values, const Part& list, int depth,
                    const std::function<void(size_t position, int depth)>& declare) {
    Values foldable = values;
    std::ranges::replace_if(
        foldable,
        [&](const Value* each) {
          return each != nullptr && (faulty_.contains(each) || plan_.spelling(*each) != Spelling::Name);
        },
        nullptr);
    size_t at = 0;
    for (const Series& series : find_series(foldable, plan_.inference)) {
      for (; at < series.begin; ++at) declare(at, depth);
      std::vector<std::string> types;
      types.reserve(series.types.size());
      for (const auto& [value, count] : series.types)
        types.push_back(fmt::format("{} of {}", count, words_.type(*value)));
      const TextOffset begin = start_fold(depth);
      page_.start_line(depth);
      page_.put(fmt::format("{}{} to {}: {}", keyword, names_[values[at]->id],
                            names_[values[series.end - 1]->id], absl::StrJoin(types, ", ")));
      for (; style_.is_for_editor && at < series.end; ++at) declare(at, depth + 1);
      page_.mark_lines({list.owner, list.role, static_cast<int>(series.begin)}, begin);
      at = series.end;
    }
    for (; at < values.size(); ++at) declare(at, depth);
  }

  void contents(const Scope& scope, int depth) {
    Values inputs;
    Values weights;
    for (const Value* value : scope.values) {
      if (value->origin != Origin::Result && plan_.spelling(*value) == Spelling::Name)
        (value->origin == Origin::Initializer ? weights : inputs).push_back(value);
    }
    declarations("input  ", inputs, {scope.proto(), Role::InputList}, depth, [&](size_t at, int own_depth) {
      declaration("input  ", inputs[at]->definition(), inputs[at]->name, inputs[at], own_depth);
    });
    for (const Value* value : weights) declaration("weight ", value->definition(), value->name, value, depth);
    const bool is_main = &scope == &plan_.index.main();
    if (is_main) {
      declarations("output ", scope.outputs, {scope.proto(), Role::OutputList}, depth,
                   [&](size_t at, int own_depth) {
                     const auto position = static_cast<int>(at);
                     declaration("output ", {scope.proto(), Role::Output, position},
                                 scope.output_name(position), scope.outputs[at], own_depth);
                   });
      page_.start_line(0);
      page_.flush();
    }
    const ScopePlan& own = plan_.of(scope);
    std::span<const Section> sections = own.sections;
    if (!lines(own, sections, 0, own.lines.size(), depth)) leave_out_rest(scope, depth);
    if (is_main) return;
    page_.start_line(depth);
    page_.put("return");
    for (int position = 0; position < std::ssize(scope.outputs); ++position) {
      const Value* value = scope.outputs[position];
      page_.put(position == 0 ? " " : ", ");
      page_.token({scope.proto(), Role::Output, position},
                  value != nullptr ? names_[value->id] : label(scope.output_name(position)));
    }
  }

  void leave_out_rest(const Scope& scope, int depth) {
    page_.start_line(depth);
    page_.put(
        "# the other nodes are left out, since editors take no longer text; `onnx-lsp convert` prints them");
    // Where a part has two marks, the first one counts.
    for (const Node* node : scope.nodes) {
      if (!plan_.has_line(*node) || plan_.line_of(*node) >= first_left_out_) page_.mark({node->proto}, 0);
    }
  }

  /// Prints the lines from `begin` up to `end`, and takes their sections off `sections`. Returns false if the
  /// view is full.
  bool lines(const ScopePlan& scope, std::span<const Section>& sections, size_t begin, size_t end,
             int depth) {
    for (size_t at = begin; at < end;) {
      if (page_.written_size() >= style_.longest) {
        first_left_out_ = static_cast<int>(at);
        return false;
      }
      if (sections.empty() || sections.front().begin != at) {
        line(*scope.lines[at++], depth);
        continue;
      }
      const Section& section = sections.front();
      if (section.original != nullptr && !style_.is_for_editor) {
        at = skip_repeats(scope, sections, end, depth);
        continue;
      }
      sections = sections.subspan(1);
      const bool is_layer = section.module->layer != nullptr;
      if (is_layer && !style_.is_for_editor) {
        layer_line(*section.module, depth);
        at = section.end;
        continue;
      }
      const TextOffset start = is_layer ? page_.flush() : heading(scope, section, section, depth);
      if (is_layer) layer_line(*section.module, depth);
      const bool has_room = lines(scope, sections, at, section.end, depth + 1);
      page_.mark_lines({section.module, is_layer || section.original != nullptr ? Role::Repeat : Role::Body},
                       start);
      if (!has_room) return false;
      at = section.end;
    }
    return true;
  }

  /// Prints one line for a run of repeats of one layer, each of which feeds the next. Gives the line after
  /// them.
  size_t skip_repeats(const ScopePlan& scope, std::span<const Section>& sections, size_t end, int depth) {
    const Section& first = sections.front();
    for (const Section* last = &first;; last = &sections.front()) {
      while (!sections.empty() && sections.front().begin < last->end) sections = sections.subspan(1);
      const auto is_passed_on = [&](const Value* result) {
        return result->is_output || std::ranges::count(sections.front().own_inputs, result) > 0;
      };
      const auto stays_inside = [&](const Value* result) {
        return std::ranges::all_of(result->uses, [&](const Use& use) {
          return std::cmp_less(plan_.line_of(*ancestor_in(*result->scope, use.node)), sections.front().end);
        });
      };
      if (!sections.empty() && sections.front().begin == last->end && last->end < end &&
          sections.front().original == first.original && sections.front().sources == first.sources &&
          std::ranges::all_of(last->results, is_passed_on) &&
          std::ranges::all_of(last->results, stays_inside))
        continue;
      heading(scope, first, *last, depth);
      return last->end;
    }
  }

  [[nodiscard]] std::string names_text(const std::vector<const Value*>& values) const {
    std::vector<std::string_view> names;
    bool has_more = false;
    for (const Value* value : values) {
      // A value that no line uses is an output, which has a line of its own.
      const bool is_listed = values.size() <= most_listed || !value->uses.empty();
      const std::string_view name = names_[plan_.shown_for(*value).id];
      has_more |= !is_listed;
      // The three results of a DynamicQuantizeLinear are all written as its input.
      if (is_listed && (names.empty() || names.back() != name)) names.push_back(name);
    }
    if (has_more) names.insert(names.begin(), "…");
    return absl::StrJoin(names, ", ");
  }

  /// Prints the heading of a section, or of the run of repeats from `first` to `last`, and gives its offset.
  /// A block's name says little, so its heading has what it holds and the type of its last result.
  TextOffset heading(const ScopePlan& scope, const Section& first, const Section& last, int depth) {
    const bool is_block = first.module->is_block;
    std::string type = is_block && !last.results.empty() ? words_.type(*last.results.back()) : "";
    const TextOffset begin = start_fold(depth);
    page_.start_line(depth);
    page_.put(label(first.title) + (&first == &last ? ":" : " to " + label(last.title) + ":"));
    if (first.original != nullptr) {
      repeat(first, last);
    } else if (is_block) {
      page_.put(" " +
                operators_text(plan_, std::span(scope.lines).subspan(first.begin, first.end - first.begin)));
    }
    page_.end_with_type(std::move(type), {}, {});
    return begin;
  }

  /// Says what a run of repeats repeats, what it works on and what it gives.
  void repeat(const Section& first, const Section& last) {
    const Module& original = *first.original->module;
    const bool is_near =
        original.parent == first.module->parent || original.is_block || original.parent->holds_named;
    page_.put(" as " + label(is_near ? first.original->title
                                     : heading_of(*original.parent) + "." + first.original->title));
    if (!first.own_inputs.empty()) page_.put(", on " + names_text(first.own_inputs));
    if (const std::string results = names_text(last.results); !results.empty() && results != last.title)
      page_.put(", giving " + results);
  }

  /// Prints a layer as a call of its definition, which is also a pattern that finds it, or a quantised layer
  /// as a call of its operator.
  void layer_line(const Module& module, int depth) {
    const KnownLayer& layer = *module.layer;
    page_.start_line(depth);
    std::vector<std::string> types;
    for (const Value* result : layer.results) {
      if (!types.empty()) page_.put(", ");
      page_.token(result->definition(), names_[result->id]);
      types.push_back(words_.type(*result));
    }
    page_.put(" = ");
    page_.token({&module, Role::Name}, layer.is_quantized() ? "quantized" : layer.name);
    page_.put(layer.is_quantized() ? " " : "");
    layer.is_quantized() ? call(*layer.calls.back(), &layer) : layer_arguments(layer);
    end_with_type(absl::StrJoin(types, ", "), {});
  }

  void layer_arguments(const KnownLayer& layer) {
    page_.put("(");
    bool needs_names = false;
    for (size_t at = 0; const auto& [name, value, literal] : layer.arguments) {
      const bool is_left_out = value == nullptr && literal.empty();
      needs_names |= is_left_out || at == most_listed ||
                     (at > 0 && (value == nullptr || plan_.spelling(*value) == Spelling::Literal));
      if (is_left_out) continue;
      page_.put(fmt::format("{}{}{}", at++ > 0 ? ", " : "", needs_names ? name : "", needs_names ? "=" : ""));
      page_.put(literal);
      const auto reader = std::ranges::find_if(
          layer.nodes, [&](const Node* each) { return std::ranges::count(each->inputs, value) > 0; });
      if (value != nullptr)
        operand(**reader,
                static_cast<int>(std::ranges::find((*reader)->inputs, value) - (*reader)->inputs.begin()));
    }
    page_.put(")");
  }

  void line(const Node& node, int depth) {
    const NodeProto& proto = *node.proto;
    const std::string holdings = holdings_of(node);
    const bool is_tall = !holdings.empty() || std::ranges::any_of(proto.attribute(), stands_below);
    const TextOffset begin = is_tall ? page_.flush() : 0;
    page_.start_line(depth);
    std::string types;
    for (int position = 0; position < proto.output_size(); ++position) {
      const Value* output = node.outputs[position];
      if (position > 0) page_.put(", ");
      page_.token({&proto, Role::Output, position},
                  output != nullptr ? std::string_view(names_[output->id]) : "_");
      if (output != nullptr) (types += types.empty() ? "" : ", ") += words_.type(*output);
    }
    page_.put(" = ");
    call(node, nullptr);
    end_with_type(std::move(types), {&proto, Role::Type}, is_tall ? Part() : Part{&proto});
    if (!is_tall) return;
    if (!holdings.empty()) {
      page_.start_line(depth + 1);
      page_.put("# " + holdings);
    }
    for (const AttributeProto& each : proto.attribute()) {
      if (is_graph(each) || !stands_below(each)) continue;
      page_.start_line(depth + 1);
      attribute(node, each, " = ");
    }
    for (const Scope* body : node.bodies) subgraph(*body, depth + 1);
    page_.mark_lines({&proto}, begin);
  }

  /// Prints a node's operator and arguments, for the line of its quantised layer unless `layer` is null.
  void call(const Node& node, const KnownLayer* layer) {
    const NodeProto& proto = *node.proto;
    page_.token({&proto, Role::Operator},
                label(node.schema != nullptr ? proto.op_type() : operator_name(proto)));
    page_.put("(");
    bool is_first = true;
    const auto next = [&] { page_.put(std::exchange(is_first, false) ? "" : ", "); };
    bool follows_gap = false;
    const size_t count = layer != nullptr ? shown_input_count(node) : node.inputs.size();
    for (int position = 0; std::cmp_less(position, count); ++position) {
      const bool is_gap =
          proto.input(position).empty() && node.schema != nullptr && node.schema->max_input() != INT_MAX;
      follows_gap |= is_gap;
      if (is_gap) continue;
      next();
      const bool is_literal =
          node.inputs[position] != nullptr && plan_.spelling(*node.inputs[position]) == Spelling::Literal;
      if (const auto role = role_of(node, position, follows_gap);
          !role.empty() && (follows_gap || is_literal))
        page_.put(fmt::format("{}=", role));
      layer != nullptr ? layer_operand(*layer, node, position) : operand(node, position);
    }
    for (const AttributeProto& each : proto.attribute()) {
      if (stands_below(each) || is_at_default(node, each)) continue;
      next();
      attribute(node, each, "=");
    }
    page_.put(")");
  }

  /// Prints an operand as it is before its conversions.
  void layer_operand(const KnownLayer& layer, const Node& node, int position) {
    const Value* value = node.inputs[position];
    if (value == nullptr) return operand(node, position);
    if (&node != layer.calls.front() && position == 0) return call(*layer.calls.front(), &layer);
    const Node* reader = &node;
    for (const Value* shown = &plan_.shown_for(*value); value != shown; value = reader->inputs.front()) {
      reader = value->producer;
      position = 0;
    }
    const std::string real = plan_.spelling(*value) == Spelling::Literal && is_dequantize_node(reader)
                                 ? dequantized_text(*reader, plan_.inference)
                                 : "";
    real.empty() ? operand(*reader, position, true) : page_.token({reader->proto, Role::Input, 0}, real);
  }

  void subgraph(const Scope& body, int depth) {
    const TextOffset begin = page_.flush();
    page_.start_line(depth);
    page_.token({body.attribute, Role::Name}, label(body.attribute->name()));
    page_.put(":");
    contents(body, depth + 1);
    page_.mark_lines({body.graph}, begin);
  }

  void attribute(const Node& node, const AttributeProto& attribute, std::string_view sign) {
    const TextOffset begin = page_.column();
    page_.token({&attribute, Role::Name}, label(attribute.name()));
    page_.put(sign);
    page_.token({&attribute, Role::Data}, CompactWords::attribute(&node, attribute));
    page_.mark({&attribute}, begin);
    if (attribute.has_t()) page_.mark({&attribute.t()}, begin);
  }

  void operand(const Node& node, int position, bool shows_dtype = false) {
    const Value* value = node.inputs[position];
    const Part use{node.proto, Role::Input, position};
    const Spelling spelling = value != nullptr ? plan_.spelling(*value) : Spelling::Name;
    if (value == nullptr)
      return page_.token(use, node.proto->input(position).empty() ? "_" : label(node.proto->input(position)));
    const Facts& facts = plan_.inference.of(*value);
    const TextOffset begin = page_.column();
    // The lines inside a quantised layer read the conversions that they share with another as they are.
    const bool is_beside =
        value->producer != nullptr && (plan_.layer_of(*value->producer) == plan_.layer_of(node) ||
                                       (plan_.quantized_layer_of(*value->producer) != nullptr &&
                                        plan_.quantized_layer_of(node) != nullptr));
    const Value& shown = is_beside ? *value : plan_.shown_for(*value);
    page_.put(spelling == Spelling::Literal ? words_.literal(facts) : names_[shown.id]);
    if (spelling != Spelling::Name && style_.is_for_editor) place(*value, begin);
    page_.mark(use, begin);
    if (spelling != Spelling::Weight) return;
    const Value* result = value_at(node.outputs, 0);
    const bool is_like_result =
        !shows_dtype && result != nullptr && plan_.inference.of(*result).dtype == facts.dtype && facts.shape;
    page_.put(is_like_result ? words_.shape(*facts.shape) : ": " + words_.type(*value));
  }

  /// Marks the text from the column `begin` as the place of a literal or a weight, and of all that computes
  /// it and has no place yet.
  void place(const Value& value, TextOffset begin) {
    if (written_.insert(&value).second) page_.mark(value.definition(), begin);
    std::vector<const Value*> found{&value};
    std::vector<const void*> owners;
    while (!found.empty()) {
      const Value* next = found.back();
      found.pop_back();
      if (next == nullptr || plan_.spelling(*next) == Spelling::Name || is_placed_[next->id]) continue;
      is_placed_[next->id] = true;
      const Node* producer = next->producer;
      owners.push_back(producer != nullptr            ? producer->proto
                       : next->initializer != nullptr ? next->initializer
                                                      : next->definition().owner);
      if (producer == nullptr) continue;
      for (const AttributeProto& each : producer->proto->attribute()) {
        if (each.has_t()) owners.push_back(&each.t());
      }
      found.insert(found.end(), producer->inputs.begin(), producer->inputs.end());
    }
    // Of the extents that share a range, the last is taken for the innermost.
    for (const void* owner : owners | std::views::reverse) page_.mark({owner}, begin);
  }

  const CompactPlan& plan_;
  const CompactStyle& style_;
  const std::vector<std::string> names_;
  CompactWords words_;
  CompactPage page_;
  /// Whether the producer or the initializer of a literal or a weight has been marked, by value id.
  std::vector<bool> is_placed_;
  /// The literals and weights that have been written once.
  absl::flat_hash_set<const Value*> written_;
  /// The values whose declarations have an error or a warning, which must stay in sight.
  absl::flat_hash_set<const Value*> faulty_;
  int first_left_out_ = 0;
};

}  // namespace

View print_compact(const Index& index, const Inference& inference, const Modules& modules,
                   std::span<const Diagnostic> diagnostics, const CompactStyle& style) {
  return CompactPrinter(CompactPlan(index, inference, modules, diagnostics), diagnostics, style).print();
}

}  // namespace onnx_lsp
