#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "onnx_lsp/ide/edit/comments.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/alignment.h"
#include "onnx_lsp/syntax/tokens.h"
#include "onnx_lsp/transform/inlining.h"

namespace onnx_lsp {
namespace {

/// One entry of a graph's inputs, outputs or locals.
struct Item {
  const void* owner;
  /// The entry's name, after a letter for its kind.
  std::string key;
  std::string text;
};
using Items = std::vector<Item>;

void add_declarations(const Repeated<onnx::ValueInfoProto>& list, Items& items) {
  for (const auto& each : list) items.push_back({&each, "d" + each.name(), text_declaration(each)});
}

Items declarations(const Repeated<onnx::ValueInfoProto>& list) {
  Items items;
  add_declarations(list, items);
  return items;
}

Items locals(const GraphProto& graph) {
  Items items;
  for (const auto& each : graph.initializer())
    items.push_back(
        {&each, "i" + each.name(), text_tensor(each, text_name(each.name()), NarrowFloats::AsNumbers)});
  for (const auto& each : graph.sparse_initializer())
    items.push_back(
        {&each.values(), "s" + each.values().name(), text_sparse(each, text_name(each.values().name()))});
  add_declarations(graph.value_info(), items);
  return items;
}

std::string spelt_node(const NodeProto& node, const std::string& margin) {
  return text_node(node, margin, NarrowFloats::AsNumbers);
}

/// A node is the one that it was if it has the same name, or the same operator and first result. Of the
/// rest, it is one with the same operator, and last of all one with the same first result.
Alignment pair_nodes(const Repeated<NodeProto>& before, const Repeated<NodeProto>& after) {
  const auto result = [](const NodeProto& node) { return node.output().empty() ? "" : node.output(0); };
  Alignment pairs(before.size(), after.size());
  pairs.pair_by(before, after, [&](const NodeProto& node) { return node.op_type() + " " + result(node); });
  pairs.pair_by(before, after, [](const NodeProto& node) { return node.name(); });
  pairs.pair_by(before, after, [](const NodeProto& node) { return node.op_type(); });
  pairs.pair_by(before, after, result);
  return pairs;
}

class TextChanger {
 public:
  explicit TextChanger(const Snapshot& snapshot)
      : text_(snapshot.text()), map_(snapshot.map()), old_(snapshot.model().proto()) {}

  Edits run(const onnx::ModelProto& model) {
    header(model);
    graph(old_.graph(), model.graph());
    for (const auto& function : old_.functions()) {
      const auto is_it = [&](const auto& each) {
        return each.name() == function.name() && each.domain() == function.domain() &&
               each.overload() == function.overload();
      };
      const TextRange whole = map_.locate({&function});
      if (std::ranges::none_of(model.functions(), is_it))
        remove({map_.find({&function, Role::Header}).value_or(whole).begin, whole.end});
    }
    std::ranges::stable_sort(edits_, {}, &TextEdit::range);
    return std::move(edits_);
  }

 private:
  void replace(TextRange range, std::string_view text) {
    edits_.push_back({range, absl::StrReplaceAll(text, {{"\n", text_.line_end()}})});
  }

  /// Spells an entry anew, and keeps the comments that are in it.
  void respell(TextRange range, std::string_view text) {
    replace(range, with_comments_of(text_.slice(range), text, margin_at(range.begin)));
  }

  [[nodiscard]] bool is_blank(TextRange range) const {
    return absl::StripAsciiWhitespace(text_.slice(range)).empty();
  }

  /// Gives the indentation of the line of a place.
  [[nodiscard]] std::string margin_at(TextOffset at) const {
    const std::string_view line = text_.slice(text_.line(text_.line_of(at)));
    return std::string(line.substr(0, line.size() - absl::StripLeadingAsciiWhitespace(line).size()));
  }

  /// Gives what parts an entry from one that is put before it: a new line if it starts one.
  [[nodiscard]] std::string gap_at(TextOffset at) const {
    return is_blank({text_.line(text_.line_of(at)).begin, at}) ? "\n" + margin_at(at) : " ";
  }

  /// Removes a range but for its comments, with its lines if nothing else is on them.
  void remove(TextRange range) {
    if (const std::string comments = with_comments_of(text_.slice(range), "", margin_at(range.begin));
        !comments.empty()) {
      const bool ends_line = is_blank({range.end, text_.line(text_.line_of(range.end)).end});
      return replace(range, ends_line ? absl::StripTrailingAsciiWhitespace(comments) : comments);
    }
    const TextOffset begin = text_.line(text_.line_of(range.begin)).begin;
    const std::uint32_t last = text_.line_of(range.end);
    const bool is_alone = is_blank({begin, range.begin}) && is_blank({range.end, text_.line(last).end});
    while (!is_alone && range.end < text_.size() && text_.str()[range.end] == ' ') ++range.end;
    replace(is_alone ? TextRange{begin, text_.line(last + 1).begin} : range, "");
  }

  void header(const onnx::ModelProto& model) {
    const auto header = map_.find({&old_, Role::Header});
    if (header && (text_entries(model.metadata_props()) != text_entries(old_.metadata_props()) ||
                   model.doc_string() != old_.doc_string()))
      return respell(*header, absl::StripTrailingAsciiWhitespace(text_header(model)));
    if (header && model.ir_version() != old_.ir_version()) {
      const std::string_view spelt = text_.slice(*header);
      const Tokens tokens = tokens_of(spelt);
      const auto number =
          std::find_if(std::ranges::find(tokens, "ir_version", &Token::text), tokens.end(),
                       [](const Token& each) { return absl::ascii_isdigit(each.text.front()); });
      if (number != tokens.end()) {
        const auto begin = static_cast<TextOffset>(header->begin + (number->text.data() - spelt.data()));
        replace({begin, static_cast<TextOffset>(begin + number->text.size())},
                std::to_string(model.ir_version()));
      }
    }
    const auto opsets = [](const onnx::ModelProto& each) {
      return absl::StrJoin(each.opset_import(), ", ", [](std::string* text, const auto& opset) {
        *text += fmt::format("{} : {}", text_string(opset.domain()), opset.version());
      });
    };
    if (opsets(model) != opsets(old_))
      respell(map_.locate({&old_.opset_import(), Role::OpsetList}), "[" + opsets(model) + "]");
  }

  /// Gives the place of the comma that follows an entry, past any comments, if there is one.
  [[nodiscard]] std::optional<TextOffset> comma_after(TextOffset at) const {
    while (at < text_.size() && (absl::ascii_isspace(text_.str()[at]) || text_.str()[at] == '#'))
      at = text_.str()[at] == '#' ? text_.line(text_.line_of(at)).end : at + 1;
    return at < text_.size() && text_.str()[at] == ',' ? std::optional(at) : std::nullopt;
  }

  /// New entries go at the end of a list. `place` is where to open the list, if the text has none.
  void list(const Part& part, Items before, const Items& after, TextOffset place) {
    absl::flat_hash_map<std::string_view, std::string_view> wanted;
    for (const Item& each : after) wanted[each.key] = each.text;
    absl::flat_hash_set<std::string_view> had;
    for (const Item& each : before) had.insert(each.key);
    std::vector<std::string_view> added;
    for (const Item& each : after) {
      if (!had.contains(each.key)) added.emplace_back(each.text);
    }
    const auto whole = map_.find(part);
    const auto is_kept = [&](const Item& each) { return wanted.contains(each.key); };
    // The order of inputs and of outputs counts, and below, the entries that are kept stay first and in
    // theirs.
    auto kept_keys = before | std::views::filter(is_kept) | std::views::transform(&Item::key);
    if (part.role != Role::InitializerList &&
        !std::ranges::equal(kept_keys, after | std::views::take(after.size() - added.size()), {}, {},
                            &Item::key)) {
      if (before.size() != after.size())
        return respell(whole.value_or(TextRange{place, place}),
                       fmt::format("({})", fmt::join(after | std::views::transform(&Item::text), ", ")));
      for (size_t at = 0; at < after.size(); ++at) {
        if (before[at].text != after[at].text) respell(map_.locate({before[at].owner}), after[at].text);
      }
      return;
    }
    if (std::ranges::none_of(before, is_kept)) {
      const std::string entries = absl::StrJoin(added, ", ");
      const std::string text = part.role != Role::InitializerList ? "(" + entries + ")"
                               : entries.empty()                  ? ""
                                                                  : "<" + entries + ">";
      if (!before.empty() || !added.empty())
        respell(whole.value_or(TextRange{place, place}), whole ? text : text + " ");
      return;
    }
    std::ranges::sort(before, {}, [&](const Item& each) { return map_.locate({each.owner}); });
    const Item* last = &*std::ranges::find_if(before | std::views::reverse, is_kept);
    for (const Item& each : before) {
      const TextRange range = map_.locate({each.owner});
      const auto comma = comma_after(range.end);
      const bool is_last = &each == last;
      if (is_kept(each) && wanted.at(each.key) != each.text) respell(range, wanted.at(each.key));
      for (const std::string_view text : is_last ? added : std::vector<std::string_view>())
        replace({range.end, range.end}, "," + gap_at(range.begin) + std::string(text));
      const bool takes_comma = comma && is_blank({range.end, *comma});
      if (!is_kept(each)) remove({range.begin, takes_comma ? *comma + 1 : range.end});
      if (comma && (is_kept(each) ? is_last : !takes_comma)) replace({*comma, *comma + 1}, "");
    }
  }

  void graph(const GraphProto& before, const GraphProto& after) {
    const TextRange body = map_.locate({&before, Role::Body});
    list({&before, Role::InputList}, declarations(before.input()), declarations(after.input()), 0);
    list({&before, Role::OutputList}, declarations(before.output()), declarations(after.output()), 0);
    list({&before, Role::InitializerList}, locals(before), locals(after), body.begin);
    for (const Alignment::Gap& gap : pair_nodes(before.node(), after.node()).gaps()) {
      const int next = static_cast<int>(gap.old_begin);
      const TextOffset place =
          next < before.node_size() ? map_.locate({&before.node(next)}).begin : body.end - 1;
      const TextOffset line = text_.line(text_.line_of(place)).begin;
      for (size_t at = gap.new_begin; at < gap.new_end; ++at) {
        const std::string margin = margin_at(place) + (next < before.node_size() ? "" : "  ");
        const std::string added = spelt_node(after.node(at), margin);
        is_blank({line, place}) ? replace({line, line}, margin + added + "\n")
                                : replace({place, place}, added + " ");
      }
      for (size_t at = gap.old_begin; at < gap.old_end; ++at) remove(map_.locate({&before.node(at)}));
      if (std::cmp_less(gap.old_end, before.node_size()))
        node(before.node(gap.old_end), after.node(gap.new_end));
    }
  }

  void node(const NodeProto& before, const NodeProto& after) {
    std::array<std::vector<const GraphProto*>, 2> bodies;
    const auto without_bodies = [&](const NodeProto& node, std::vector<const GraphProto*>& found) {
      for_each_body(node, [&](const GraphProto& graph, const auto&) { found.push_back(&graph); });
      NodeProto bare = node;
      for_each_graph(bare, std::mem_fn(&GraphProto::Clear));
      return text_node(bare);
    };
    const TextRange range = map_.locate({&before});
    if (without_bodies(before, bodies[0]) != without_bodies(after, bodies[1]))
      return respell(range, spelt_node(after, margin_at(range.begin)));
    for (size_t at = 0; at < bodies[0].size(); ++at) graph(*bodies[0][at], *bodies[1][at]);
  }

  const Text& text_;
  const SourceMap& map_;
  const onnx::ModelProto& old_;
  Edits edits_;
};

}  // namespace

Edits edits_towards(const Snapshot& snapshot, const Model& model) {
  return TextChanger(snapshot).run(model.proto());
}

std::string with_edits(std::string_view text, const Edits& edits) {
  std::string result;
  TextOffset done = 0;
  for (const auto& [range, replacement] : edits) {
    (result += text.substr(done, range.begin - done)) += replacement;
    done = range.end;
  }
  return result += text.substr(done);
}

std::optional<FixedSize> fixed_size_at(const Snapshot& snapshot, TextOffset cursor) {
  const Values& inputs = snapshot.index().main().inputs;
  const auto sizes_of = [](const Value* input) -> const auto& {
    return input->declarations.front()->type().tensor_type().shape().dim();
  };
  const auto is_fed = [](const Value* input) {
    return input != nullptr && input->initializer == nullptr && !input->declarations.empty();
  };
  for (const Value* input : inputs | std::views::filter(is_fed)) {
    const auto type = snapshot.map().find({input->declarations.front(), Role::Type});
    const std::string_view lead =
        type && type->touches(cursor) ? snapshot.text().slice({type->begin, cursor}) : "";
    const size_t bracket = lead.find('[');
    const int axis = bracket != std::string_view::npos
                         ? static_cast<int>(std::ranges::count(lead.substr(bracket), ','))
                         : INT_MAX;
    if (axis >= sizes_of(input).size() || !sizes_of(input)[axis].has_dim_value()) continue;
    FixedSize found{axis == 0 ? "batch" : fmt::format("size{}", axis)};
    while (std::ranges::count(snapshot.inference().symbols, found.name) > 0) found.name += "_";
    // All the inputs that start with the size of a batch have that batch.
    for (const Value* each : inputs | std::views::filter(is_fed)) {
      const auto& sizes = sizes_of(each);
      if (each != input &&
          (axis != 0 || sizes.size() < 2 || sizes[0].dim_value() != sizes_of(input)[0].dim_value()))
        continue;
      std::vector<std::string> words;
      for (const auto& size : sizes)
        words.push_back(std::ssize(words) == axis ? found.name
                        : size.has_dim_value()    ? std::to_string(size.dim_value())
                                                  : "?");
      found.shapes.push_back(fmt::format("{}={}", each->name, fmt::join(words, ",")));
    }
    return found;
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
