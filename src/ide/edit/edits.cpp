#include "onnx_lsp/ide/edit/edits.h"
#include <absl/strings/ascii.h>
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

TextOffset skip_space(const Text& text, TextOffset at) {
  return text.size() - absl::StripLeadingAsciiWhitespace(text.slice({at, text.size()})).size();
}

TextOffset skip_space_back(const Text& text, TextOffset at) {
  return absl::StripTrailingAsciiWhitespace(text.slice({0, at})).size();
}

/// Where the last token before `at` ends, given that the comments between them hold no quote.
TextOffset skip_comments_back(const Text& text, TextOffset at) {
  while (true) {
    at = skip_space_back(text, at);
    const std::string_view line = text.slice({text.line(text.line_of(at)).begin, at});
    const size_t mark = line.find('#', line.rfind('"') + 1);
    if (mark == std::string_view::npos) return at;
    at -= line.size() - mark;
  }
}

/// What goes between two items, of which the first starts at `at`: a new line if it starts one.
std::string gap_before(const Text& text, TextOffset at) {
  const std::string_view margin = text.slice({text.line(text.line_of(at)).begin, at});
  return absl::StripAsciiWhitespace(margin).empty() ? std::string(text.line_end()) += margin : " ";
}

}  // namespace

Editor::Editor(const Snapshot& snapshot)
    : snapshot_(snapshot),
      text_(snapshot.text()),
      map_(snapshot.map()),
      is_display_(snapshot.dialect() == Format::Display) {
  if (snapshot.is_view()) throw Error("this view of a binary is read-only; edit the model as ONNX text");
}

std::string Editor::value(std::string_view name) const {
  if (!is_display_) return text_name(name);
  return name.empty() ? "None" : "%\"" + printable(name) + "\"";
}

std::string Editor::type(const onnx::TypeProto& type) const {
  return is_display_ ? "<" + display_type(type) + ">" : text_type(type);
}

std::string Editor::attribute(const AttributeProto& attribute) const {
  return is_display_ ? attribute.name() + "=" + attribute_repr(attribute) : text_attribute(attribute);
}

std::string Editor::operator_of(const NodeProto& node) const {
  return is_display_ ? node.domain() + "::" + operator_name("", node.op_type(), node.overload())
                     : text_operator(node);
}

std::string Editor::node_text(const NodeProto& node) const {
  if (!is_display_) return text_node(node);
  const auto values = [&](const auto& names) {
    return fmt::to_string(
        fmt::join(names | std::views::transform([&](const auto& each) { return value(each); }), ", "));
  };
  std::string text = fmt::format("{}<?,?> \u2B05\uFE0F {}({})", values(node.output()), operator_of(node),
                                 values(node.input()));
  return node.attribute().empty() ? text : text + " {" + attribute(node.attribute(0)) + "}";
}

TextRange Editor::statement(const Node& node) const {
  TextRange range = map_.locate({node.proto});
  if (const auto outputs = map_.find({node.proto, Role::Output}); outputs && is_display_)
    range.begin = outputs->begin;
  return range;
}

void Editor::replace(const Part& part, std::string text) {
  if (const auto range = map_.find(part)) replace(*range, std::move(text));
}

void Editor::replace_node(const Node& node, const NodeProto& with) {
  replace(statement(node), node_text(with));
}

Edits Editor::spell(const ChangeSet& changes) {
  const Index& index = snapshot_.index();
  const auto values = index.values();
  for (const auto& [node, before, changed, after, is_removed, turn] : changes.nodes() | std::views::values) {
    const TextRange own = map_.locate({node->proto});
    const TextOffset end = own_lines(own).value_or(own).end;
    const std::string gap = gap_before(text_, own.begin);
    // The last node before one that is removed takes its place, and so keeps the comment on its line.
    for (const auto& each : before) {
      const bool takes_place = is_removed && &each == &before.back();
      replace(takes_place ? own : TextRange{own.begin, own.begin},
              node_text(each) + (takes_place ? "" : gap));
    }
    if (is_removed && before.empty()) remove_lines(own);
    if (changed) spell_node(*node, *changed);
    for (const auto& each : after) replace(TextRange{end, end}, gap + node_text(each));
  }
  for (const auto& [use, name] : changes.inputs())
    replace({index.nodes()[use.first].proto, Role::Input, use.second}, value(name));
  for (const size_t id : changes.undeclared()) remove_declarations(values[id]);
  for (const size_t id : changes.removed_functions()) {
    const void* function = index.scopes()[id].function;
    const TextRange whole = map_.locate({function});
    remove_lines({map_.find({function, Role::Header}).value_or(whole).begin, whole.end});
  }
  for (const auto& [key, declared] : changes.types()) {
    const Value& value = values[key.first];
    replace({value.declarations[key.second], Role::Type}, type(declared));
    // The display dialect repeats the type at the value's producer, and where the value is returned.
    if (value.producer != nullptr)
      replace({value.producer->proto, Role::Type, value.position}, type(declared));
    for (const auto& [scope, position] : value.returns)
      replace({scope->proto(), Role::Type, position}, type(declared));
  }
  for (const auto& [place, name] : changes.outputs()) {
    for (const Role role : {Role::Output, Role::Returned})
      replace({index.scopes()[place.first].proto(), role, place.second}, value(name));
  }
  for (const auto& each : changes.imports()) add_opset(each);
  for (const auto& [scope, order] : changes.orders()) spell_order(index.scopes()[scope], order);
  return finish();
}

void Editor::spell_node(const Node& node, const NodeProto& changed) {
  const NodeProto& old = *node.proto;
  if (changed.name() != old.name())
    replace({&old, Role::Name}, is_display_ ? changed.name() : text_name(changed.name()));
  if (changed.op_type() != old.op_type()) replace({&old, Role::Operator}, operator_of(changed));
  for (int at = 0; at < old.output_size(); ++at) {
    if (changed.output(at) == old.output(at)) continue;
    replace({&old, Role::Output, at}, value(changed.output(at)));
    replace({&old, Role::Type, at}, type({}));
  }
  std::vector<std::string> added;
  for (int at = 0; at < changed.input_size(); ++at) {
    if (at >= old.input_size()) added.push_back(value(changed.input(at)));
    if (at < old.input_size() && changed.input(at) != old.input(at))
      replace({&old, Role::Input, at}, value(changed.input(at)));
  }
  spell_attributes(node, changed);
  if (!added.empty()) append(map_.locate({&old, Role::InputList}), fmt::to_string(fmt::join(added, ", ")));
}

/// One attribute may have been added, removed or renamed, or have another string.
void Editor::spell_attributes(const Node& node, const NodeProto& changed) {
  const auto is_same = [](const auto& a, const auto& b) { return a.name() == b.name() && a.s() == b.s(); };
  const auto [old, now] = std::ranges::mismatch(node.proto->attribute(), changed.attribute(), is_same);
  if (changed.attribute_size() < node.proto->attribute_size()) return remove_attribute(node, *old);
  if (now == changed.attribute().end()) return;
  if (old != node.proto->attribute().end()) {
    return old->name() != now->name()
               ? replace({&*old, Role::Name}, now->name())
               : replace({&*old, Role::Data}, is_display_ ? python_repr(now->s()) : text_string(now->s()));
  }
  if (const auto list = map_.find({node.proto, Role::AttributeList})) return append(*list, attribute(*now));
  const TextOffset end = map_.locate(is_display_ ? Part{node.proto} : Part{node.proto, Role::Operator}).end;
  replace(TextRange{end, end}, is_display_ ? " {" + attribute(*now) + "}" : " <" + attribute(*now) + ">");
}

/// A node moves with its comments, if each node has lines of its own.
void Editor::spell_order(const Scope& scope, const std::vector<int>& order) {
  std::vector<TextRange> bare;
  std::vector<TextRange> lines;
  for (const Node* node : scope.nodes) {
    bare.push_back(map_.locate({node->proto}));
    if (const auto own = own_lines(bare.back())) lines.push_back(*own);
  }
  const auto& places = lines.size() == bare.size() ? lines : bare;
  for (int place = 0; std::cmp_less(place, order.size()); ++place) {
    if (order[place] != place) replace(places[place], std::string(text_.slice(places[order[place]])));
  }
}

void Editor::append(TextRange list, const std::string& item) {
  const TextOffset end =
      is_display_ ? skip_space_back(text_, list.end - 1) : skip_comments_back(text_, list.end - 1);
  const bool is_broken = text_.line_of(end) != text_.line_of(list.end);
  const std::string gap =
      is_broken ? gap_before(text_, skip_space(text_, text_.line(text_.line_of(end)).begin)) : " ";
  replace(TextRange{end, end},
          end == list.begin + 1 ? item : (text_.str()[end - 1] == ',' ? "" : ",") + gap + item);
}

void Editor::add_output(const Value& added) {
  // A size that comes from a binding holds at that binding only.
  const Facts facts = snapshot_.facts(added).mapped(
      [&](const Dim& size) { return snapshot_.inference().is_bound ? Dim() : size; });
  onnx::TypeProto declared;
  write_type(facts, declared);
  const void* graph = added.scope->proto();
  const auto list = map_.find({graph, Role::OutputList});
  if (!list) return;
  if (!is_display_) return append(*list, (facts.has_type() ? type(declared) + " " : "") + value(added.name));
  append(*list, value(added.name) + type(declared));
  if (const auto last = map_.find({graph, Role::Type, static_cast<int>(added.scope->outputs.size()) - 1}))
    replace(TextRange{last->end, last->end}, ", " + value(added.name) + type(declared));
}

void Editor::add_opset(const ChangeSet::Import& import) {
  const auto& [scope, domain, version] = import;
  const auto entry = is_display_ ? fmt::format("{}: {}", python_repr(domain), version)
                                 : fmt::format("{} : {}", text_string(domain), version);
  if (const auto list = map_.find({scope->opsets, Role::OpsetList})) return append(*list, entry);
  const void* owner = scope->function != nullptr ? scope->proto() : &snapshot_.model().proto();
  if (const auto header = map_.find({owner, Role::Header}))
    append(*header, is_display_ ? "opset_imports={" + entry + "}" : "opset_import: [" + entry + "]");
}

std::optional<TextRange> Editor::own_lines(TextRange range) const {
  const auto is_comment = [&](TextRange part) {
    return !is_display_ && absl::StripLeadingAsciiWhitespace(text_.slice(part)).starts_with('#');
  };
  const auto is_blank = [&](TextRange part) { return absl::StripAsciiWhitespace(text_.slice(part)).empty(); };
  std::uint32_t first = text_.line_of(range.begin);
  const TextRange rest{range.end, text_.line(text_.line_of(range.end)).end};
  if (!is_blank({text_.line(first).begin, range.begin}) || !(is_blank(rest) || is_comment(rest)))
    return std::nullopt;
  while (first > 0 && is_comment(text_.line(first - 1))) --first;
  return TextRange{text_.line(first).begin, rest.end};
}

void Editor::remove_lines(TextRange range) {
  const auto lines = own_lines(range);
  replace(lines ? TextRange{lines->begin, text_.line(text_.line_of(lines->end) + 1).begin} : range, "");
}

void Editor::remove_attribute(const Node& node, const AttributeProto& attribute) {
  if (node.proto->attribute_size() > 1) return removed_items_.push_back(map_.locate({&attribute}));
  const TextRange list = map_.locate({node.proto, Role::AttributeList});
  replace(TextRange{list.begin - (text_.str()[list.begin - 1] == ' ' ? 1 : 0), list.end}, "");
}

void Editor::remove_declarations(const Value& value) {
  std::vector<const void*> owners(value.declarations.begin(), value.declarations.end());
  owners.push_back(value.initializer);
  if (value.sparse_initializer != nullptr) owners.push_back(&value.sparse_initializer->values());
  for (const void* owner : owners) {
    if (const auto range = map_.find({owner})) removed_items_.push_back(*range);
  }
}

/// An item goes with the comma after it; the last of a list goes with the comma before it.
void Editor::remove_items() {
  std::ranges::sort(removed_items_);
  for (size_t at = 0; at < removed_items_.size(); ++at) {
    TextRange run = removed_items_[at];
    TextOffset comma = skip_space(text_, run.end);
    while (text_.str()[comma] == ',' && at + 1 < removed_items_.size() &&
           skip_space(text_, comma + 1) == removed_items_[at + 1].begin) {
      run.end = removed_items_[++at].end;
      comma = skip_space(text_, run.end);
    }
    const TextOffset before =
        is_display_ ? skip_space_back(text_, run.begin) : skip_comments_back(text_, run.begin);
    if (text_.str()[comma] == ',') {
      run.end = skip_space(text_, comma + 1);
    } else if (text_.str()[before - 1] == ',' && before == skip_space_back(text_, run.begin)) {
      run.begin = before - 1;
    } else if (text_.str()[before - 1] == ',') {
      replace(TextRange{before - 1, before}, "");
    }
    replace(run, "");
  }
  removed_items_.clear();
}

Edits Editor::finish() {
  remove_items();
  std::ranges::stable_sort(edits_, {}, &TextEdit::range);
  // An edit inside what another removes has nothing left to do.
  TextOffset done = 0;
  std::erase_if(edits_, [&](const TextEdit& edit) {
    const bool is_inside = edit.range.begin < done;
    done = std::max(done, edit.range.end);
    return is_inside;
  });
  return std::exchange(edits_, {});
}

}  // namespace onnx_lsp
