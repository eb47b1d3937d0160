// Asks where a model's samples are.

import * as vscode from "vscode";

import { isServed } from "#host";

/** The fields of a request that name samples, which docs/requests.md describes. */
export interface Samples {
  samples?: string;
  images?: object;
}

const normalisations = [
  {
    label: "As for ImageNet",
    description: "mean 0.485, 0.456, 0.406; deviation 0.229, 0.224, 0.225",
    images: { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
  },
  { label: "From 0 to 1", images: { max: 1 } },
  { label: "From −1 to 1", images: { mean: [0.5], std: [0.5] } },
  { label: "From 0 to 255", images: { max: 255 } },
];

export async function pickFile(
  model: vscode.Uri,
  options: vscode.OpenDialogOptions,
): Promise<vscode.Uri | undefined> {
  const defaultUri = isServed(model) ? vscode.Uri.joinPath(model, "..") : undefined;
  return (await vscode.window.showOpenDialog({ defaultUri, ...options }))?.[0];
}

/** With `without`, which says what is lost, the user may choose to give none. */
export async function pickSamples(
  model: vscode.Uri,
  title: string,
  without?: string,
): Promise<Samples | undefined> {
  const kinds: (vscode.QuickPickItem & { form?: "folder" | "file" | "images" })[] = [
    {
      form: "folder",
      label: "A folder of arrays…",
      description: "with .npz files, or test_data_set folders",
    },
    { form: "file", label: "One file…", description: "a .npy or .npz whose first axis counts the samples" },
    { form: "images", label: "A folder of images…", description: "PNG or JPEG" },
    ...(without ? [{ label: "No samples", description: without }] : []),
  ];
  const kind = await vscode.window.showQuickPick(kinds, {
    title,
    placeHolder: "Some real inputs, such as 32",
    ignoreFocusOut: true,
  });
  if (!kind?.form) return kind && {};
  const isFile = kind.form === "file";
  const place = await pickFile(model, {
    title: "The samples",
    canSelectFiles: isFile,
    canSelectFolders: !isFile,
  });
  if (!place || kind.form !== "images") return place && { samples: place.toString() };
  const chosen = await vscode.window.showQuickPick(normalisations, {
    title: "The pixels that the model takes",
    ignoreFocusOut: true,
  });
  return chosen && { samples: place.toString(), images: chosen.images };
}
