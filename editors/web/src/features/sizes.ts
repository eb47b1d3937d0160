// Gives sizes to a model's dynamic dimensions, so that its shapes and costs read as numbers.

import { find } from "../../../shared/elements";
import type { Model } from "../model";
import { server } from "../server";
import { ask, field } from "../ui/dialogs";
import { say } from "../ui/status";

export function bind(sizes: Record<string, number>): void {
  const count = Object.keys(sizes).length;
  server.settings.dimensions = sizes;
  server.configure();
  find("sizes").textContent = count > 0 ? `Sizes (${count})…` : "Sizes…";
}

export async function askForSizes(model: Model): Promise<void> {
  const names = (await server.request<string[] | null>("onnx/dimensions", model.shown.here)) ?? [];
  if (names.length === 0) return say("This model's inputs have no dynamic dimensions.");
  const bound = new Map(Object.entries(server.settings.dimensions));
  const fields = names.map((name) => ({
    name,
    ...field(name, "", {
      type: "number",
      min: "0",
      max: "1e15",
      value: String(bound.get(name) ?? ""),
      placeholder: "any size",
    }),
  }));
  const parts = [
    "Shapes, costs and made-up inputs then use these sizes. The model itself does not change.",
    ...fields.map(({ row }) => row),
  ];
  if (!(await ask({ title: "Bind dimensions", parts, agree: "Bind" }))) return;
  bind(
    Object.fromEntries(
      fields.flatMap(({ name, input }) => (input.value ? [[name, input.valueAsNumber]] : [])),
    ),
  );
  await model.reloadViews();
}
