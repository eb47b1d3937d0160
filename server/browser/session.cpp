// Drives onnxruntime-web. It takes no custom operator, so a run sees a value by making it an output.

#include "runner/session.h"

#include "browser/runner.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/runtime/recorder.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/plain.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

constexpr double gigabyte = 1 << 30;
/// The runtime's module can address 4 GB, and needs some of that for its own work.
constexpr double most_run_bytes = 3 * gigabyte;

using TakeOutput = std::function<void(size_t position, TensorProto tensor)>;

/// A model that is loaded in the runtime's worker.
class WebSession {
 public:
  /// `value_bytes` is what the run's values are known to take. Throws `RuntimeRefusal`, or `RunInterrupted`
  /// if the run would not fit in memory.
  WebSession(const fs::path& file, const fs::path& data_folder, double value_bytes, Json options) {
    options.update({{"kind", "open"}, {"model", file.string()}, {"data", Json::object()}});
    auto weight_bytes = static_cast<double>(stamp_of(file).size);
    for_each_reference(read_source(file).model, Storage::External,
                       [&](const TensorProto&, const Reference& each) {
                         const fs::path data = path_from(data_folder, each.location);
                         if (options["data"].emplace(each.location, data.string()).second)
                           weight_bytes += static_cast<double>(stamp_of(data).size);
                       });
    // While the runtime loads a model, it has the weights twice.
    if (weight_bytes + std::max(weight_bytes, value_bytes) > most_run_bytes) {
      throw RunInterrupted(fmt::format(
          "a browser would run out of memory: it has {:g} GB for a run, and the weights take {:.1f} GB, "
          "twice over "
          "while they load, and the values {:.1f} GB. Use smaller inputs, or the installed onnx-lsp",
          most_run_bytes / gigabyte, weight_bytes / gigabyte, value_bytes / gigabyte));
    }
    if (const Json answer = ask_runtime(options); answer.contains("refusal"))
      throw RuntimeRefusal(answer["refusal"].get<std::string>());
  }

  /// Throws `RuntimeFailure`, or what `take` throws. Only one output is in this module's memory at a time.
  void run(const std::vector<std::pair<std::string, const TensorProto*>>& inputs,
           const TakeOutput& take) const {
    const fs::path given = folder_.path() / "inputs";
    const fs::path made = folder_.path() / "outputs";
    Json request{{"kind", "run"}, {"inputs", Json::array()}, {"from", given.string()}, {"to", made.string()}};
    ScratchFile file(given);
    for (const auto& [name, tensor] : inputs) {
      request["inputs"].push_back(
          {{"name", name},
           {"dtype", tensor->data_type()},
           {"shape", std::vector(tensor->dims().begin(), tensor->dims().end())},
           {"strings", std::vector(tensor->string_data().begin(), tensor->string_data().end())},
           {"offset", file.append(tensor->raw_data())},
           {"size", tensor->raw_data().size()}});
    }
    const Json answer = ask_runtime(request);
    if (answer.contains("refusal")) throw RuntimeRefusal(answer["refusal"].get<std::string>());
    if (answer.contains("failure")) throw RuntimeFailure(answer["failure"].get<std::string>());
    Bytes bytes = Bytes::of_file(made);
    for (size_t at = 0; const Json& output : answer.at("outputs")) {
      TensorProto tensor;
      tensor.set_name(output.at("name").get<std::string>());
      tensor.set_data_type(output.at("dtype"));
      for (const Json& size : output.at("shape")) tensor.add_dims(size);
      for (const Json& text : output.at("strings")) tensor.add_string_data(text.get<std::string>());
      if (output.at("size") > 0)
        tensor.set_raw_data(std::string(bytes.read(output["offset"], output["size"])));
      take(at++, std::move(tensor));
    }
  }

 private:
  const ScratchFolder folder_;
};

/// Adds up the sizes of those values whose shapes are known.
double bytes_of(const RunJob& job, std::span<const Value* const> values) {
  double total = 0;
  for (const Value* value : values) {
    if (value == nullptr) continue;
    const Facts& facts = job.snapshot.facts(*value);
    if (!facts.shape) continue;
    double bytes = static_cast<double>(bit_width(facts.dtype)) / CHAR_BIT;
    for (const Dim& size : *facts.shape) bytes *= static_cast<double>(size_at(size, job.sizes).value_or(1));
    total += bytes;
  }
  return total;
}

void run_unoptimised(const RunJob& job, Runnable model, std::span<const Value* const> outputs,
                     const Watch& watch) {
  if (model.file.empty())
    ScratchFile(model.file = job.folder / "model.onnx").append(std::exchange(model.bytes, {}));
  const WebSession session(model.file, model.data_folder, bytes_of(job, outputs),
                           {{"optimization", Optimization::None}});
  std::vector<std::pair<std::string, const TensorProto*>> inputs;
  for (const auto& [input, tensor] : job.feeds) inputs.emplace_back(input->name, &tensor);
  session.run(inputs, [&](size_t at, const TensorProto& tensor) { watch(at, TensorView::of(tensor)); });
}

/// Lists the results of the first nodes that JavaScript's interface has a tensor for.
std::vector<const Value*> passable_results(const Snapshot& snapshot, int node_count) {
  std::vector<const Value*> values = watchable_results(snapshot, node_count);
  std::erase_if(values,
                [&](const Value* each) { return snapshot.facts(*each).dtype >= TensorProto::BFLOAT16; });
  return values;
}

void run_exposing(const RunJob& job, int node_count, std::span<const Value* const> values,
                  const Watch& watch) {
  run_unoptimised(job, make_exposing(job.snapshot, node_count, values, job.folder), values,
                  [&](size_t at, const TensorView& tensor) { watch(values[at]->id, tensor); });
}

/// Runs the first nodes of the main graph, and shows their results, or at most so many of the last of those.
std::optional<RuntimeFailure> failure_of_first_nodes(const RunJob& job, int node_count, const Watch& watch,
                                                     size_t most_values = SIZE_MAX) {
  const std::vector<const Value*> all = passable_results(job.snapshot, node_count);
  const auto values = std::span(all).last(std::min(most_values, all.size()));
  try {
    if (!values.empty()) run_exposing(job, node_count, values, watch);
    return std::nullopt;
  } catch (const RuntimeFailure& failure) {
    return failure;
  }
}

/// Finds the node at which a run fails. This build of the runtime names none if a kernel throws an exception.
const Node& failing_node(const RunJob& job) {
  const auto& nodes = job.snapshot.index().main().nodes;
  return **std::partition_point(nodes.begin(), nodes.end() - 1, [&](const Node* node) {
    return !failure_of_first_nodes(job, node->position + 1, [](size_t, const TensorView&) {}, 1);
  });
}

}  // namespace

std::string load_runtime(const RunRequest& request) {
  if (!request.library.empty() || !request.providers.empty())
    throw Error("in a browser, a run can use no other library or provider than its own CPU's");
  return ask_runtime({{"kind", "start"}}).at("version");
}

bool probes_see_inside() { return false; }

void run_with_probes(const RunJob& job, ProbedShapes shapes, const Watch& watch) {
  const Index& index = job.snapshot.index();
  // A failed run gives no output, so a shorter one shows what went into the node.
  const auto watch_up_to = [&](const Node* node) {
    if (node != nullptr && top_node_of(*node)->scope == &index.main())
      failure_of_first_nodes(job, top_node_of(*node)->position, watch);
  };
  const auto node_count = static_cast<int>(index.main().nodes.size());
  const std::vector<const Value*> values = passable_results(job.snapshot, node_count);
  if (values.empty())
    throw RuntimeRefusal(
        "a browser can show only tensors, and no node gives one; use the installed onnx-lsp");
  try {
    run_exposing(job, node_count, values, watch);
  } catch (const RuntimeRefusal& refusal) {
    // If the model is refused as it is written too, the caller asks again, with the shapes hidden.
    if (shapes == ProbedShapes::Hidden) watch_up_to(node_named_in(index, refusal.what()));
    throw;
  } catch (const RuntimeFailure& failure) {
    const Node* named = node_named_in(index, failure.what());
    const Node& node = named != nullptr ? *named : failing_node(job);
    watch_up_to(&node);
    throw RuntimeFailure(fmt::format("{} Status Message: {}", name_in_run(node), failure.what()));
  }
}

void run_for_outputs(const RunJob& job, const Watch& watch) {
  run_unoptimised(job, make_runnable(job.snapshot, false, job.folder), job.snapshot.index().main().outputs,
                  watch);
}

Profile run_for_profile(const RunJob& /*job*/) {
  throw Error("a browser cannot profile a model; use the installed onnx-lsp");
}

void serve_plain_run(const Json& message, const std::function<void(const Json&)>& send) {
  send({{"runtime", load_runtime(request_from(message.at("plain")))}});
  const fs::path model = message.at("model").get<std::string>();
  std::optional<WebSession> session;
  try {
    session.emplace(model, model.parent_path(), 0,
                    Json{{"optimization", message.at("optimization")},
                         {"disabledPasses", message.at("disabled_passes")}});
  } catch (const RuntimeRefusal& refusal) {
    return send({{"failure", refusal.what()}});
  }
  // The runtime names its passes only in its log, which goes to the browser's console.
  send({{"passes", Json::array()}});
  for (int count = 0; const Json& inputs : message.at("inputs")) {
    const Tensors given = read_tensors(inputs.get<std::string>());
    std::vector<std::pair<std::string, const TensorProto*>> named;
    for (const TensorProto& each : given) named.emplace_back(each.name(), &each);
    const fs::path file = fs::path(message.at("folder").get<std::string>()) /
                          fmt::format("{}.{}", message.at("outputs").get<std::string>(), ++count);
    try {
      Tensors outputs;
      session->run(named,
                   [&](size_t /*position*/, TensorProto tensor) { outputs.push_back(std::move(tensor)); });
      write_tensors(file, outputs);
      send({{"outputs", file.string()}});
    } catch (const RuntimeFailure& failure) {
      send({{"failure", failure.what()}});
    }
  }
}

}  // namespace onnx_lsp
