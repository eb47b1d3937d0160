// ONNX Runtime's own operators that generate text, and those that serve them.

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

/// Gives the size of the vocabulary, if the node states it. Otherwise the runtime takes it from the decoder.
Dim vocabulary(const NodeFacts& node) {
  return node.integer("vocab_size") > 0 ? node.integer("vocab_size") : Dim();
}

/// The runtime checks the ranks that a search's subgraphs declare, and makes inputs of those ranks. So they
/// hold even in a run of inference that trusts no declared size.
void run_steps(NodeFacts& node) {
  if (!node.evaluator.gathers_conditions()) return;
  for (const Scope* body : node.node.bodies) {
    std::vector<Facts> inputs;
    inputs.reserve(body->inputs.size());
    for (size_t at = 0; at < body->inputs.size(); ++at)
      inputs.push_back(node.evaluator.declared_input(*body, at).mapped([](const Dim&) { return Dim(); }));
    node.evaluator.run(*body, inputs, Pass::Iteration);
  }
}

/// A model that has no encoder continues its prompt, which must leave room for a token.
void require_room(NodeFacts& node) {
  if (node.integer("model_type") == 0) node.require({.slack = node.scalar(1) - node.dim(0, 1) - 1});
}

void beam_search(NodeFacts& node) {
  run_steps(node);
  require_room(node);
  enum : std::uint8_t { Prompt, MaxLength, MinLength, Beams, Returned };
  enum : std::uint8_t { Sequences, SequenceScores, Scores, CrossScores, Silence };
  const Dim batch = node.dim(Prompt, 0);
  node.set_shape(Sequences, {batch, node.scalar(Returned), node.scalar(MaxLength)});
  node.set_shape(SequenceScores, {batch, node.scalar(Returned)});
  // Only a model that has no encoder continues its first input.
  const Dim steps = node.integer("model_type") == 0 ? node.scalar(MaxLength) - node.dim(Prompt, 1) : Dim();
  node.set_shape(Scores, {steps, batch, node.scalar(Beams), vocabulary(node)});
  node.set_shape(Silence, {batch});
}

void greedy_search(NodeFacts& node) {
  run_steps(node);
  require_room(node);
  node.set_shape(0, {node.dim(0, 0), node.scalar(1)});
}

void bifurcation_detector(NodeFacts& node) {
  enum : std::uint8_t { Source, Current, LastMatch, Predicted };
  node.copy_shape(1, LastMatch);
  if (node.has(Predicted)) return node.set_shape(0, {node.new_symbol("num_tokens")});
  node.copy_shape(0, Current);
}

}  // namespace

Operators runtime_generation_operators() {
  using enum Family;
  return {
      {.names = "BeamSearch",
       .domain = microsoft,
       .family = Layer,
       .signature =
           from_runtime("Runs a decoder token by token, and keeps the likeliest few sequences at each step."),
       .shape = beam_search},
      {.names = "WhisperBeamSearch",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("BeamSearch for Whisper, which starts from the features of audio."),
       .shape = beam_search},
      {.names = "GreedySearch",
       .domain = microsoft,
       .family = Layer,
       .signature =
           from_runtime("Runs a decoder token by token, and takes the likeliest token at each step."),
       .shape = greedy_search},
      {.names = "Sampling",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Runs a decoder token by token, and draws each token at random."),
       .shape = greedy_search},
      {.names = "NGramRepeatBlock",
       .domain = microsoft,
       .signature = from_runtime("Rules out each token that would repeat an n-gram."),
       .shape = [](NodeFacts& node) { node.copy_shape(0, 1); }},
      {.names = "BifurcationDetector",
       .domain = microsoft,
       .signature = from_runtime(
           "Keeps predicted tokens up to where they leave the source, and finds where the two meet again."),
       .shape = bifurcation_detector},
      {.names = "DynamicTimeWarping",
       .domain = microsoft,
       .signature =
           from_runtime("Finds the cheapest path through a matrix of costs, from one corner to the other."),
       .shape = [](NodeFacts& node) { node.set_shape(0, {2, node.new_symbol("path_length", 1)}); }},
  };
}

}  // namespace onnx_lsp
