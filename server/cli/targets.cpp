#include "project/targets.h"
#include "cli/terminal.h"
#include "onnx_lsp/report/tables.h"

namespace onnx_lsp {

Exit run_targets(bool as_json) {
  Json list{{{"name", runtime_target_name},
             {"title", "ONNX Runtime"},
             {"version", nullptr},
             {"source", "asked"},
             {"falls_back", false}}};
  std::vector<Cells> rows{{std::string(runtime_target_name), "ONNX Runtime", "any",
                           "asks ours, or the build that --runtime names"}};
  for (const std::string_view name : built_in_target_names) {
    const auto table = built_in_target(name);
    const bool is_measured = table->evidence == TargetTable::Evidence::Measured;
    list.push_back({{"name", name},
                    {"title", table->title},
                    {"version", table->version},
                    {"source", is_measured ? "measured" : "published"},
                    {"falls_back", table->falls_back}});
    rows.push_back({table->name, table->title, table->version,
                    is_measured ? "measured on the real thing" : "its makers' published table"});
  }
  Tables page(false);
  page.add({"Target", "What it is", "Version", "How we know"}, std::move(rows));
  write_output(as_json ? json_text({{"targets", list}}) + "\n" : page.text);
  return Exit::Fine;
}

}  // namespace onnx_lsp
