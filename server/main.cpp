#include <CLI/CLI.hpp>

#include <thread>
#include "cli/completions.h"
#include "cli/terminal.h"
#include "lsp/server.h"
#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/storage/base.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/file.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"
#include "project/project.h"
#include "runner/runner.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

constexpr const char* anonymize_help =
    "Make the weights random, and drop all names, doc strings and metadata";

/// Adds an option that may be given many times, with one argument each time.
void add_repeated(CLI::App* app, const char* name, const char* argument, Strings& values, const char* help) {
  app->add_option(name, values, help)->type_name(argument)->allow_extra_args(false);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "onnx-lsp " ONNX_LSP_VERSION);
    app_.require_subcommand(0, 1);
    // On Windows, a value such as /encoder/Add_output_0 would otherwise be taken for an option.
    app_.allow_windows_style_options(false);
    app_.footer(
        "Examples:\n"
        "  onnx-lsp check model.onnx\n"
        "  onnx-lsp inspect model.onnx logits --dim batch=1\n"
        "  onnx-lsp convert model.onnx -o model.onnxtxt\n\n"
        "A FILE is a binary, either text dialect, textproto or JSON; - is standard input.\n"
        "Exit codes: 0 fine, 1 the model has errors, 2 could not run.");
    app_.get_formatter()->enable_footer_formatting(false);
    add_server();
    add_check();
    add_inspect();
    add_find();
    add_convert();
    add_format();
    add_diff();
    add_extract();
    add_summary();
    add_graph();
    add_run();
    add_rewrite();
    add_join();
    add_reduce();
    add_targets();
    add_completions();
  }

  int run(int count, char** arguments) {
    try {
      // CLI11 takes the words from last to first.
      Strings words;
      for (char* const* all = app_.ensure_utf8(arguments); --count > 0;)
        words.push_back(plain_argument(all[count]));
      app_.parse(words);
      if (run_) return static_cast<int>(run_());
      if (use_stdio_ || !server_.pipe.empty() || server_.port != 0) return serve(server_);
      fmt::print(stderr, "{}", app_.help());
    } catch (const CLI::ParseError& error) {
      if (print_unknown_command()) return static_cast<int>(Exit::CouldNotRun);
      if (app_.exit(error) == 0) return 0;
    } catch (const BaseError& error) {
      const char* flag = is_lfs_pointer(error.file)                 ? ""
                         : error.cause == BaseError::Cause::Missing ? ", or name it with `--base`"
                                                                    : ", or name the old one with `--base`";
      print_message(file_ != nullptr ? *file_ : "", Severity::Error, error.what() + std::string(flag));
    } catch (const Error& error) {
      print_message(file_ != nullptr ? *file_ : "", Severity::Error,
                    error.what() + std::string(flags_for(error.remedy)));
    } catch (const std::exception& error) {
      print_message(file_ != nullptr ? *file_ : "", Severity::Error, error.what());
    }
    return static_cast<int>(Exit::CouldNotRun);
  }

 private:
  /// Reports a first argument that is no command. Returns false if the fault in the arguments is another.
  bool print_unknown_command() const {
    const std::vector<std::string> unused = app_.remaining();
    if (!app_.get_subcommands().empty() || unused.empty() || unused.front().starts_with('-') ||
        app_.count("--help") > 0)
      return false;
    Suggestion suggestion(unused.front());
    std::vector<std::string> names;
    for (const CLI::App* each : app_.get_subcommands(nullptr))
      suggestion.consider(names.emplace_back(each->get_name()));
    print_message("", Severity::Error,
                  fmt::format("{} is not a command{}", quote(unused.front()),
                              suggestion.name().empty() ? fmt::format("; they are {}", fmt::join(names, ", "))
                                                        : suggestion.question()));
    return true;
  }

  /// Adds a command, and gives its options to be described.
  template <class Options>
  std::pair<CLI::App*, Options*> add(const std::string& name, const std::string& summary,
                                     const std::string& example, Exit (*command)(const Options&)) {
    auto options = std::make_shared<Options>();
    CLI::App* app = app_.add_subcommand(name, summary)
                        ->footer(fmt::format("Example:\n  onnx-lsp {} {}", name, example))
                        ->callback([=, this] { run_ = [=] { return command(*options); }; });
    if constexpr (requires { options->file; }) {
      app->add_option("FILE", options->file, "The model")->required()->each([=, this](const std::string&) {
        file_ = &options->file;
      });
    }
    if constexpr (requires { options->files; })
      app->add_option("FILE", options->files, "The models")->required();
    if constexpr (requires { options->json; }) app->add_flag("--json", options->json, "Print JSON");
    if constexpr (requires { options->base; }) {
      app->add_option("--base", options->base, "The model that a text was made from, if it has moved")
          ->type_name("MODEL");
    }
    if constexpr (requires { options->dims; }) {
      add_repeated(app, "--dim", "NAME=N", options->dims, "Give a dynamic dimension a size");
      add_repeated(app, "--set", "INPUT=VALUE", options->settings,
                   "Give an input a constant value, as a literal or a .npy file");
    }
    return {app, options.get()};
  }

  void add_server() {
    app_.add_flag("--stdio", use_stdio_, "Run the language server on standard input and output");
    app_.add_option("--pipe", server_.pipe, "Run it on the client's local socket")->type_name("PATH");
    app_.add_option("--socket,--port", server_.port, "Run it on the client's port, on loopback")
        ->type_name("PORT");
    app_.add_option("--clientProcessId", server_.client_process, "Exit when this process does")
        ->type_name("PID");
  }

  void add_check() {
    const auto [app, options] =
        add("check", "Report what is wrong with models, or would stop them from deploying",
            "models/ --target onnxruntime --strict", run_check);
    app->get_option("FILE")->description("The models, or folders of them");
    app->add_flag("--hints", options->hints, "Also print what is unused");
    add_repeated(app, "--target", "NAME", options->targets,
                 "Report what this target refuses or leaves to the CPU; `targets` lists them");
    add_runtime(app, options->runtime);
    app->add_flag("--weights", options->checks_weights,
                  "Read the weights, for NaN, numbers past float16, zero scales and duplicates");
    app->add_flag("--strict", options->is_strict, "Exit 1 on a warning too");
    add_repeated(app, "--ignore", "CODE", options->ignored_codes,
                 "Leave out the diagnostics that have this code");
    add_repeated(app, "--dim", "NAME=N", options->sizes, "Give a dynamic dimension a size");
    app->add_flag("--fix", options->fixes,
                  "Make the fixes that change nothing that a model computes, in place");
    app->add_option("--format", options->format, "Print for a person, for GitHub Actions, or as SARIF")
        ->check(CLI::IsMember({"text", "github", "sarif"}))
        ->excludes("--json");
  }

  void add_inspect() {
    const auto [app, options] = add("inspect", "Print the types, shapes and uses of values",
                                    "model.onnx logits --dim batch=1", run_inspect);
    app->add_option("VALUE", options->values, "The values; all of them if none is named");
    app->add_flag("--constant-as-initializer", options->constant_as_initializer,
                  "Count the result of a Constant node as an initializer");
    app->add_option("--save", options->save_folder, "Write the named weights, or else all, as .npy files")
        ->type_name("DIR");
    app->add_flag("--statistics", options->statistics,
                  "Read the weights, for their least, greatest and mean elements");
  }

  void add_find() {
    const auto [app, options] =
        add("find", "List the nodes that match a pattern", "model.onnx 'Mul(x, Sigmoid(x))'", run_find);
    app->add_option("PATTERN", options->pattern, "Nodes as the compact view prints them, nested")->required();
  }

  void add_format() {
    const auto [app, options] =
        add("fmt", "Format texts in place, keeping their comments", "--check model.onnxtxt", run_format);
    app->add_flag("--check", options->check, "Change nothing, and exit 1 if a file is not formatted");
  }

  void add_convert() {
    const auto [app, options] =
        add("convert", "Write a model in another format", "model.onnx -o model.onnxtxt", run_convert);
    app->add_option("-o,--output", options->output, "Where to write; standard output if not given")
        ->type_name("OUT");
    app->add_option("--to", options->to, "The format; by default that of OUT's extension, else display")
        ->check(CLI::IsMember({"display", "compact", "text", "onnx", "textproto", "json"}));
    app->add_flag("--inline-weights", options->inline_weights,
                  "Write the weights themselves, in place of references");
    app->add_flag("--brief", options->brief,
                  "Write text for comparing, in which a weight is its checksum alone");
  }

  void add_summary() {
    const auto [app, options] = add("summary", "Print a model's inputs, outputs, modules and cost",
                                    "model.onnx --dim batch=1", run_summary);
    add_repeated(app, "--target", "NAME", options->targets,
                 "Count the partitions on this target, and what crosses to the CPU");
    app->add_option("--depth", options->depth, "How many levels of modules to list")->capture_default_str();
  }

  void add_graph() {
    const auto [app, options] = add("graph", "Print a model's graph, folded by module, for Graphviz",
                                    "model.onnx --format dot | dot -Tsvg -o model.svg", run_graph);
    app->add_option("--format", options->format, "The format")->check(CLI::IsMember({"dot"}));
    add_repeated(app, "--open", "PATH", options->open, "Unfold a module");
    app->add_option("--around", options->around, "Unfold what holds a value, and centre on it")
        ->type_name("VALUE");
    app->add_flag("--all", options->all, "Unfold everything, however large");
    app->add_flag("--details", options->details, "Also draw constants and shape arithmetic");
  }

  static void add_runtime(CLI::App* app, RunRequest& request) {
    app->add_option("--runtime", request.library, "Use this ONNX Runtime library")->type_name("PATH");
    add_repeated(app, "--provider", "NAME", request.providers,
                 "Try this execution provider before the CPU, such as CUDA");
  }

  static void add_images(CLI::App* app, RunArguments& arguments) {
    ImageSettings& images = arguments.request.images;
    const auto add_list = [&](const char* flag, auto& numbers, const char* help) {
      return app->add_option(flag, numbers, help)
          ->delimiter(',')
          ->allow_extra_args(false)
          ->needs("--samples");
    };
    add_list("--image-size", images.size, "Resize the images to this, where the input does not fix it")
        ->type_name("H,W");
    app->add_option("--image-fit", arguments.image_fit,
                    "Stretch an image to its size, or keep its proportions")
        ->transform(CLI::IsMember({"stretch", "crop", "pad"}, CLI::ignore_case))
        ->capture_default_str()
        ->needs("--samples");
    app->add_option("--image-max", images.pixel_max,
                    "What white is before the mean is subtracted, such as 1 or 255")
        ->type_name("X")
        ->needs("--samples");
    add_list("--image-mean", images.mean, "Subtract this from each channel; white is 1 by default")
        ->type_name("X,...");
    add_list("--image-std", images.deviation, "Then divide each channel by this")->type_name("X,...");
    app->add_flag("--image-bgr", images.is_bgr, "Put blue first, as OpenCV does")->needs("--samples");
  }

  /// Adds the options that say what a model is run on, and by what.
  static void add_running(CLI::App* app, RunArguments& arguments) {
    RunRequest& request = arguments.request;
    add_repeated(app, "--input", "NAME=FILE", arguments.inputs,
                 "Give an input as a .npy or .pb file, or as a literal such as [1,2]");
    app->add_option("--inputs", request.inputs_path,
                    "Give inputs as a .npz file, or a folder such as test_data_set_0")
        ->type_name("PATH");
    app->add_option("--samples", request.samples_path,
                    "Give many sets of inputs: a folder of .npz files or of images, or one array")
        ->type_name("PATH")
        ->excludes("--inputs");
    add_images(app, arguments);
    app->add_option("--seed", request.seed, "The seed of the inputs that are made up")->capture_default_str();
    app->add_option("--time-limit", request.time_limit, "Stop the run after this many seconds; 0 for never")
        ->check(CLI::NonNegativeNumber)
        ->type_name("SECONDS")
        ->capture_default_str();
    add_runtime(app, request);
  }

  void add_run() {
    const auto [app, options] = add("run", "Run a model, for the range of each value and the first NaN",
                                    "model.onnx --inputs batch.npz --against original.onnx", run_and_report);
    RunRequest& request = options->run.request;
    app->add_option("VALUE", options->values,
                    "The values to print and save; all of them are printed if none is named");
    add_running(app, options->run);
    add_repeated(app, "--shape", "INPUT=D,...", options->run.shapes,
                 "Give the shape of an input that is made up");
    app->add_option("--save", request.save_folder,
                    "Write the named values, or else the inputs and outputs, as .npy files")
        ->type_name("DIR");
    app->add_option("--against", request.against,
                    "Compare with a run of another model, or with a .npz of expected values")
        ->type_name("OTHER");
    app->add_option("--atol", request.atol, "The absolute tolerance of a comparison")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
    app->add_option("--rtol", request.rtol, "The relative tolerance of a comparison")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
    app->add_flag("--profile", request.profiles, "Measure the time of each node, in runs without probes");
    app->add_option("--threads", request.threads, "Run on this many threads, and not on one for each core")
        ->check(CLI::Range(1, 1024))
        ->type_name("N");
    app->add_option("--optimization", options->run.optimization,
                    "Also run with the runtime's optimiser at this level, and compare the outputs")
        ->check(CLI::IsMember({"none", "basic", "extended", "all"}))
        ->capture_default_str();
  }

  /// Adds the options that say how a result is verified and written.
  static void add_result(CLI::App* app, RewriteArguments& arguments) {
    RewriteRequest& request = arguments.request;
    auto* outside = app->add_flag("--external-data", arguments.external_data,
                                  "Write the weights to a file beside the model");
    app->add_flag("--embed-data", arguments.embed_data, "Write external data into the model")
        ->excludes(outside);
    auto* required = app->add_flag_callback(
        "--verify", [&request] { request.verifying = Verifying::Required; },
        "Write nothing if the result cannot be run beside the original");
    app->add_flag_callback(
           "--no-verify", [&request] { request.verifying = Verifying::Off; },
           "Do not run the result beside the original")
        ->excludes(required);
  }

  static void add_interface(CLI::App* app, RewriteArguments& arguments) {
    add_repeated(app, "--rename", "OLD=NEW", arguments.names, "Rename an input, an output or a dimension");
    // The list takes every word after it, and `run_rewrite` then finds the file among them.
    app->get_option("FILE")->required(false);
    app->add_option("--outputs", arguments.outputs, "Make these values the outputs, in this order")
        ->type_name("VALUE");
    add_repeated(app, "--expose", "VALUE", arguments.exposed, "Make an inner value an output too");
    add_repeated(app, "--dtype", "INPUT=DTYPE", arguments.dtypes,
                 "Take an input in another dtype, such as uint8");
    add_repeated(app, "--layout", "INPUT=LAYOUT", arguments.layouts,
                 "Take an input in another layout, such as NHWC");
    add_repeated(app, "--metadata", "KEY=VALUE", arguments.metadata,
                 "Set an entry of the metadata; with no value, remove it");
    app->add_flag("--strip-metadata", arguments.request.interface.strips_metadata,
                  "Drop all metadata and doc strings");
  }

  void add_rewrite() {
    const auto [app, options] =
        add("rewrite", "Simplify or repair a model, or change its interface, sizes, opset or precision",
            "model.onnx -o small.onnx --simplify --dim batch=1", run_rewrite);
    RewriteArguments& arguments = options->rewrite;
    RewriteRequest& request = arguments.request;
    app->add_option("-o,--output", options->output, "The file to write")->required()->type_name("OUT");
    app->add_flag("--simplify", request.simplifies,
                  "Fold constants and shape arithmetic, and drop what does nothing");
    app->add_flag("--fuse", request.fuses,
                  "Simplify, and make one node of each activation, normalisation and attention");
    add_repeated(app, "--target", "NAME", arguments.targets,
                 "Repair the model for this target; with onnxruntime, --fuse also uses its own operators");
    add_repeated(app, "--replace", "'PATTERN => REPLACEMENT'", arguments.replacements,
                 "Replace each match of a pattern");
    add_repeated(app, "--rules", "FILE", arguments.rule_files, "Apply the rules in a file");
    add_repeated(app, "--skip", "RULE", arguments.skipped,
                 "Leave out a rule, or a step that the report names");
    app->add_flag("--freeze-defaults", request.freezes_defaults,
                  "Make a constant of each input that has a default, such as a weight");
    add_repeated(app, "--shape", "INPUT=D,...", arguments.shapes,
                 "Give an input a shape: a number fixes a size, and a name frees it");
    app->add_flag("--write-shapes", request.writes_shapes, "Declare the inferred type of each value");
    app->add_option("--opset", request.opset, "Go up or down to this opset")
        ->check(CLI::PositiveNumber)
        ->type_name("N");
    std::vector<CLI::Option*> precisions{
        app->add_option("--quantize", arguments.quantization,
                        "Quantise the layers, but for those that the error or the time would suffer from")
            ->transform(CLI::IsMember({"int8", "int4"}, CLI::ignore_case))};
    const auto add_float = [&, command = app](const char* flag, int dtype, const char* help) {
      CLI::Option* added =
          command->add_flag_callback(flag, [&request, dtype] { request.float_dtype = dtype; }, help);
      for (CLI::Option* other : precisions) added->excludes(other);
      precisions.push_back(added);
    };
    add_float("--float16", TensorProto::FLOAT16,
              "Compute in float16, but for what needs the range or the precision of float32");
    add_float("--bfloat16", TensorProto::BFLOAT16,
              "Compute in bfloat16, but for what needs the precision of float32");
    add_float("--float32", TensorProto::FLOAT, "Compute in float32 what is in float16 or bfloat16");
    app->add_flag("--convert-interface", request.converts_interface,
                  "With --float16, --bfloat16 or --float32, give the inputs and outputs that dtype too");
    add_repeated(app, "--keep-float", "WHAT", request.kept_float,
                 "Leave a node, a module or all nodes of an operator in float32");
    app->add_flag("--inline-functions", request.inlines_functions,
                  "Put each function's nodes in the place of its calls");
    add_repeated(app, "--weight", "NAME=FILE", arguments.weights, "Replace a weight with a .npy file");
    add_interface(app, arguments);
    app->add_flag("--anonymize", request.anonymizes, anonymize_help);
    add_result(app, arguments);
    app->add_option(
           "--max-error", request.max_error,
           "The relative error that an output may have; by default 1e-4, or 0.01 in float16, 0.05 in "
           "bfloat16, 0.1 in int8 and 0.25 in int4")
        ->check(CLI::NonNegativeNumber)
        ->type_name("E");
    add_running(app, arguments.run);
  }

  void add_join() {
    const auto [app, options] = add("join", "Make one model of several, each of which feeds the next",
                                    "image model.onnx top_k -o whole.onnx --set k=3", run_join);
    app->get_option("FILE")->description("The models in their order, or the names of ready-made steps");
    app->add_option("-o,--output", options->output, "The file to write")->required()->type_name("OUT");
    add_repeated(app, "--connect", "OUTPUT=INPUT", options->connections,
                 "Feed an output to an input of a later part");
    add_repeated(app, "--set", "NAME=VALUE", options->settings,
                 "Change a setting of a step or a text, or make an input constant");
    app->add_option("--opset", options->result.request.opset,
                    "Use this opset, and not the newest of the parts")
        ->check(CLI::PositiveNumber)
        ->type_name("N");
    add_result(app, options->result);
    app->add_option("--max-error", options->result.request.max_error,
                    "The relative error that an output may have")
        ->check(CLI::NonNegativeNumber)
        ->type_name("E");
    add_running(app, options->result.run);

    CLI::App* steps =
        app_.add_subcommand("steps", "List the ready-made steps that go before and after a model")
            ->footer("Example:\n  onnx-lsp steps letterbox > mine.onnxtxt");
    steps->add_option("NAME", step_, "The step whose text to print");
    steps->callback([this] { run_ = [this] { return run_steps(step_); }; });
  }

  void add_reduce() {
    const auto [app, options] = add("reduce", "Shrink a model to a few nodes that still have its fault",
                                    "model.onnx -o bug.onnxtxt --inputs batch.npz --anonymize", run_reduce);
    app->add_option("-o,--output", options->output, "The file to write")->required()->type_name("OUT");
    add_repeated(app, "--target", "NAME", options->targets,
                 "The fault is that this target does not take a node");
    app->add_option("--while", options->command,
                    "The fault is that this command fails; {} is the model's path")
        ->type_name("'COMMAND {}'")
        ->excludes("--target");
    app->add_option("--optimization", options->run.optimization,
                    "The fault is that the optimiser changes the outputs at this level")
        ->check(CLI::IsMember({"basic", "extended", "all"}))
        ->excludes("--target", "--while");
    app->add_flag("--anonymize", options->anonymizes, anonymize_help);
    add_running(app, options->run);
    add_repeated(app, "--shape", "INPUT=D,...", options->run.shapes,
                 "Give the shape of an input that is made up");
  }

  void add_targets() {
    CLI::App* app =
        app_.add_subcommand("targets", "List the targets that a model can be checked and repaired for")
            ->footer("Example:\n  onnx-lsp targets");
    const CLI::Option* json = app->add_flag("--json", "Print JSON");
    app->callback([this, json] { run_ = [json] { return run_targets(json->count() > 0); }; });
  }

  void add_completions() {
    CLI::App* app = app_.add_subcommand("completions", "Print a shell's completion script")
                        ->footer("Example:\n  source <(onnx-lsp completions bash)");
    app->add_option("SHELL", shell_, "The shell")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
    app->callback([this] {
      run_ = [this] {
        write_output(completion_script(app_, shell_));
        return Exit::Fine;
      };
    });
  }

  void add_diff() {
    const auto [app, options] =
        add("diff", "Print what changed between two models", "old.onnx new.onnx", run_diff);
    app->add_option("A", options->before, "The old model")->required();
    app->add_option("B", options->after, "The new model")->required();
    app->add_option("--atol", options->tolerance, "Take float weights that are this close to be the same")
        ->check(CLI::NonNegativeNumber);
    app->add_flag("--interface-only", options->is_of_interfaces,
                  "Compare the inputs and outputs alone, and exit 1 only if a caller would break");
  }

  void add_extract() {
    const auto [app, options] = add("extract", "Cut out the part between chosen values, as a model",
                                    "model.onnx --inputs hidden --outputs logits -o head.onnx", run_extract);
    // A list of values takes every word after it, and `run_extract` then finds the file among them.
    app->get_option("FILE")->required(false);
    app->add_option("--inputs", options->inputs, "Where to cut above; the model's own inputs if not given")
        ->type_name("VALUE");
    app->add_option("--outputs", options->outputs, "Where to cut below")->type_name("VALUE")->required();
    app->add_option("-o,--output", options->output, "Where to write")->type_name("OUT")->required();
    app->add_flag("--anonymize", options->anonymizes, anonymize_help);
  }

  CLI::App app_{"A language server and command-line tool for ONNX models.", "onnx-lsp"};
  ServerOptions server_;
  bool use_stdio_ = false;
  std::string shell_;
  std::string step_;
  std::function<Exit()> run_;
  const std::string* file_ = nullptr;
};

}  // namespace
}  // namespace onnx_lsp

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out at the start
int main(int count, char** arguments) {
  onnx_lsp::prepare_process();
#if GOOGLE_PROTOBUF_VERSION < 4022000
  // This version also prints some of the faults that it reports to its caller.
  google::protobuf::SetLogHandler(nullptr);
#endif
  // The language server and the runner are started with options, and no command.
  onnx_lsp::prepare_heap(count > 1 && *arguments[1] == '-');
  onnx_lsp::on_termination(onnx_lsp::remove_unfinished_files);
  // Filling the registry of operators takes as long as reading a large model, and need not wait for that.
  std::thread(onnx_lsp::Registry::load_standard_schemas).detach();
  const bool is_runner = count == 2 && std::string_view(arguments[1]) == onnx_lsp::runner_argument;
  const int code = is_runner ? onnx_lsp::serve_runs() : onnx_lsp::CommandLine().run(count, arguments);
  std::fflush(nullptr);
  // Destructors would only take time: the schemas alone are thousands of objects.
  onnx_lsp::exit_process(code);
}
