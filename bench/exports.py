"""Exports a transformer of full width with random weights, and writes samples for it. It runs among the peers.

Usage: exports.py bert|decoder FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers

TOKENS = 128
SAMPLES = 24


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> object:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def network(name: str) -> torch.nn.Module:
    if name == "bert":
        return transformers.BertModel(transformers.BertConfig(attn_implementation="eager"), add_pooling_layer=False)
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_key_value_heads": 4, "num_hidden_layers": 4}
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, use_cache=False, attn_implementation="eager")
    )


def main(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model = FirstOutput(network(name)).eval()
    # The exporter would merge the biases and the norms, which all start equal.
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.02 * torch.randn_like(parameter)
    (folder / "samples").mkdir(parents=True, exist_ok=True)
    mask = np.ones((1, TOKENS), np.int64)
    for at, ids in enumerate(np.random.default_rng(0).integers(0, 30_000, (SAMPLES, 1, TOKENS))):
        np.savez(folder / f"samples/{at}.npz", input_ids=ids, attention_mask=mask)
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(
        model,
        (torch.from_numpy(ids), torch.from_numpy(mask)),
        folder / "model.onnx",
        input_names=names,
        dynamic_axes={each: {0: "batch", 1: "seq"} for each in names},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
