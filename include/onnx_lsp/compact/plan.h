#pragma once

// Decides what the compact view of a model shows: which nodes get a line, in what order, and under which
// headings.

#include "onnx_lsp/analysis/modules.h"

namespace onnx_lsp {

/// A list with more elements than this is not written out.
constexpr int most_elements_written = 12;

/// How the view writes a value where it is used.
enum class Spelling : std::uint8_t {
  /// The value is an input or has a line, and is written by its name.
  Name,
  /// The value is small and known, and is written as its contents.
  Literal,
  /// The value is stored in the model, and is written by its name and shape.
  Weight,
};

/// Lines that follow one another in a module, from `begin` up to `end`.
struct Section {
  const Module* module = nullptr;
  size_t begin = 0;
  size_t end = 0;
  /// The heading, which is the module's name after those of any modules that hold nothing else.
  std::string title;
  /// The results that are used after the section.
  std::vector<const Value*> results;
  /// An earlier section that this one repeats in all but its weights, or null.
  const Section* original = nullptr;
  /// What a repeat works on in the place of the original's inputs.
  std::vector<const Value*> own_inputs;
  /// Where each of a repeat's inputs comes from. Repeats that agree in this are wired alike.
  std::vector<std::pair<int, int>> sources;
};

/// The lines and sections of one graph or function.
struct ScopePlan {
  std::vector<const Node*> lines;
  /// The sections of two or more lines, each before those inside it.
  std::vector<Section> sections;
};

/// What the compact view shows of a model.
class CompactPlan {
 public:
  /// Plans the view. A section that shows an error or a warning is not taken for a repeat.
  CompactPlan(const Index& index, const Inference& inference, const Modules& modules,
              std::span<const Diagnostic> diagnostics);

  [[nodiscard]] Spelling spelling(const Value& value) const { return spellings_[value.id]; }
  [[nodiscard]] bool has_line(const Node& node) const { return line_of_[node.id] >= 0; }
  /// Gives the place of a node among the lines of its scope, or -1 if it has no line.
  [[nodiscard]] int line_of(const Node& node) const { return line_of_[node.id]; }
  [[nodiscard]] const ScopePlan& of(const Scope& scope) const { return scopes_[scope.id]; }
  /// Gives the module that a node stands under.
  [[nodiscard]] const Module& home_of(const Node& node) const { return *homes_[node.id]; }
  /// Whether a node stands outside its own module, since several layers share it.
  [[nodiscard]] bool is_lifted(const Node& node) const { return homes_[node.id] != own_home(node); }
  /// Gives the module of the well-known layer that one line shows in a node's place, or null.
  [[nodiscard]] const Module* layer_of(const Node& node) const { return layers_[node.id]; }
  /// Gives the quantised layer that one line shows in a node's place, or null.
  [[nodiscard]] const KnownLayer* quantized_layer_of(const Node& node) const {
    const Module* module = layer_of(node);
    return module != nullptr && module->layer->is_quantized() ? module->layer : nullptr;
  }
  /// Gives the value that is written for another. They differ where a layer only passes on or converts its
  /// input.
  [[nodiscard]] const Value& shown_for(const Value& value) const;
  /// Gives the innermost module whose one final result is this value, or null.
  [[nodiscard]] const Module* giver_of(const Value& value) const { return givers_[value.id]; }

  const Index& index;
  const Inference& inference;
  const Modules& modules;

 private:
  void choose_spellings();
  [[nodiscard]] const Module* own_home(const Node& node) const;
  void choose_layers(const std::vector<bool>& faulty);
  void lift_shared_lines();
  void lift(const Node& node, const Module& layer);
  [[nodiscard]] std::vector<bool> find_faulty_lines(std::span<const Diagnostic> diagnostics) const;
  void find_sections(const Scope& scope);
  [[nodiscard]] int last_line_using(const Value& value) const;

  std::vector<Spelling> spellings_;
  std::vector<int> line_of_;
  /// The module that each node stands under, by node id.
  std::vector<const Module*> homes_;
  std::vector<const Module*> layers_;
  std::vector<const Module*> givers_;
  std::vector<ScopePlan> scopes_;
};

/// Counts the inputs that the line of a quantised layer shows of a node. Its zero points are left out.
size_t shown_input_count(const Node& node);

// The functions below are the steps of planning.

/// Lists the nodes of a scope that have a line, each after those that it reads, and those of a module
/// together.
std::vector<const Node*> order_lines(const CompactPlan& plan, const Scope& scope);
/// Finds each run of lines that are in one module, before the runs inside it.
std::vector<Section> runs_of(const CompactPlan& plan, const std::vector<const Node*>& lines);
/// Marks each section of a scope that repeats an earlier one, unless a section around it does. `faulty` flags
/// the nodes whose lines must stay in sight, by node id.
void find_repeats(const CompactPlan& plan, const std::vector<bool>& faulty, ScopePlan& scope);
/// Gives each value a short name that no other has, by value id. A literal gets none.
std::vector<std::string> choose_names(const CompactPlan& plan);
/// Names a module for a heading. One that has only a number, as in a Sequential, gets its parent's name too.
std::string heading_of(const Module& module);

}  // namespace onnx_lsp
