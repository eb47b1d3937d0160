#include "cli/completions.h"
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

namespace onnx_lsp {
namespace {

/// Reads an option's choices from its type name, such as `TEXT:{a,b}`, which is all that CLI11 tells of them.
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t brace = type.find(":{");
  return brace == std::string::npos ? ""
                                    : absl::StrReplaceAll(type.substr(brace + 2), {{",", " "}, {"}", ""}});
}

std::string flags_of(const CLI::App& app) {
  std::string words;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) words += " --" + name;
  }
  return words;
}

std::string bash_script(const CLI::App& app) {
  std::string commands;
  std::string cases;
  for (const CLI::App* command : app.get_subcommands({})) {
    commands += " " + command->get_name();
    cases += fmt::format("    {}/*/-*) words='{}' ;;\n", command->get_name(), flags_of(*command));
    for (const CLI::Option* option : command->get_options()) {
      if (!choices_of(*option).empty())
        cases += fmt::format("    {}/{}/*) words='{}' ;;\n", command->get_name(),
                             option->nonpositional() ? option->get_name() : command->get_name(),
                             choices_of(*option));
    }
  }
  return fmt::format(R"SHELL(_onnx_lsp() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}}/${{COMP_WORDS[COMP_CWORD-1]}}/$word in
{}  esac
  [[ $COMP_CWORD == 1 ]] && words='{}{}'
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _onnx_lsp onnx-lsp
)SHELL",
                     cases, commands, flags_of(app));
}

std::string fish_options(const CLI::App& app, const std::string& condition) {
  std::string script;
  for (const CLI::Option* option : app.get_options()) {
    const std::string choices = choices_of(*option);
    if (!option->nonpositional() && choices.empty()) continue;
    script += fmt::format("complete -c onnx-lsp -n '{}'{}{} -d \"{}\"\n", condition,
                          option->nonpositional() ? " -l " + option->get_lnames().front() : "",
                          choices.empty() ? "" : " -x -a '" + choices + "'", option->get_description());
  }
  return script;
}

}  // namespace

std::string completion_script(const CLI::App& app, const std::string& shell) {
  if (shell == "bash") return bash_script(app);
  if (shell == "zsh")
    // The script may be sourced. Or zsh may find it on `fpath` and run it to complete a word, as `_onnx-lsp`.
    return "#compdef onnx-lsp\n"
           "(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }\n"
           "(( $+functions[complete] )) || { autoload -U +X bashcompinit && bashcompinit; }\n" +
           bash_script(app) + "[[ $funcstack[1] != _onnx-lsp ]] || _bash_complete -o default -F _onnx_lsp\n";
  std::string script = fish_options(app, "__fish_use_subcommand");
  for (const CLI::App* command : app.get_subcommands({})) {
    script += fmt::format("complete -c onnx-lsp -n __fish_use_subcommand -f -a {} -d \"{}\"\n",
                          command->get_name(), command->get_description());
    script += fish_options(*command, "__fish_seen_subcommand_from " + command->get_name());
  }
  return script;
}

}  // namespace onnx_lsp
