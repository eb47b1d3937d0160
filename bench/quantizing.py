"""Transformers of full width, what ONNX Runtime's quantisers make of them, and how right and fast a result is."""

import logging
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from measure import command
from models import FOLDER, ROOT
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


def transformer(name: str) -> Path:
    """Beside the model is a folder of samples."""
    path = FOLDER / name / "model.onnx"
    if not path.exists():
        script = [os.environ["ONNX_LSP_PEERS"], str(ROOT / "bench/exports.py"), name, str(path.parent)]
        subprocess.run(script, check=True, capture_output=True)
    return path


def with_the_runtime(model: Path, kind: str) -> Path:
    """In int4, its blocks are of the size of ours, and have zero points as ours do. It packs embeddings too."""
    path = model.with_name(f"runtime_{kind}.onnx")
    logging.disable(logging.WARNING)
    if not path.exists() and kind == "int8":
        quantize_dynamic(model, path)
    elif not path.exists():
        # It raises the opset to 21 without adapting the nodes.
        command("rewrite", model, "--opset", "21", "--no-verify", "-o", path)
        quantizer = MatMulNBitsQuantizer(
            onnx.load(path), block_size=32, is_symmetric=False, op_types_to_quantize=("MatMul", "Gather")
        )
        quantizer.process()
        onnx.save(quantizer.model.model, path)
    return path


def errors_and_times(original: Path, results: list[Path]) -> tuple[list[float], list[float]]:
    """Each result's relative error on tokens that are in no sample, and its median time on one thread, in turns."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    expected, *sessions = (onnxruntime.InferenceSession(each, options) for each in (original, *results))
    shape = np.load(original.parent / "samples/0.npz")["input_ids"].shape
    errors: list[list[float]] = [[] for _ in results]
    times: list[list[float]] = [[] for _ in results]
    for ids in np.random.default_rng(1).integers(0, 30_000, (16, *shape)):
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        right = expected.run(None, inputs)[0]
        for session, own_errors, own_times in zip(sessions, errors, times):
            start = time.thread_time()
            found = session.run(None, inputs)[0]
            own_times.append(time.thread_time() - start)
            own_errors.append(float(np.linalg.norm(found - right) / np.linalg.norm(right)))
    return list(map(statistics.mean, errors)), list(map(statistics.median, times))
