"""Loads and runs models in OpenVINO or OpenCV, as oracles.py asks. Usage: workers.py openvino LIBRARY | opencv"""

import ctypes
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Request = dict[str, Any]


class Shape(ctypes.Structure):
    _fields_ = [("rank", ctypes.c_int64), ("sizes", ctypes.POINTER(ctypes.c_int64))]


class OpenVino:
    """Compiles a model for the CPU plugin, through the C API."""

    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)
        self.library.ov_get_last_err_msg.restype = ctypes.c_char_p
        self.core = self.make("core_create")

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"ov_{name}")(*arguments) != 0:
            raise RuntimeError((self.library.ov_get_last_err_msg() or b"failed").decode(errors="replace"))

    def make(self, name: str, *arguments: object, after: tuple[bytes, ...] = ()) -> ctypes.c_void_p:
        self.call(name, *arguments, ctypes.byref(made := ctypes.c_void_p()), *after)
        return made

    def memory(self, tensor: ctypes.c_void_p) -> tuple[ctypes.c_void_p, int]:
        return self.make("tensor_data", tensor), self.make("tensor_get_byte_size", tensor).value or 0

    def run(self, compiled: ctypes.c_void_p, request: Request) -> None:
        running = self.make("compiled_model_create_infer_request", compiled)
        for each in request["inputs"]:
            try:
                tensor = self.make("infer_request_get_tensor", running, each["name"].encode())
            except RuntimeError:
                continue  # An input that no node reads is dropped.
            rank = len(each["shape"])
            self.call("tensor_set_shape", tensor, Shape(rank, (ctypes.c_int64 * rank)(*each["shape"])))
            address, size = self.memory(tensor)
            ctypes.memmove(address, Path(each["file"]).read_bytes().ljust(size, b"\0"), size)
        self.call("infer_request_infer", running)
        for at, each in enumerate(request["outputs"]):
            tensor = self.make("infer_request_get_output_tensor_by_index", running, ctypes.c_size_t(at))
            Path(each["file"]).write_bytes(ctypes.string_at(*self.memory(tensor)))

    def __call__(self, request: Request) -> None:
        settings = (b"INFERENCE_PRECISION_HINT", b"f32", b"INFERENCE_NUM_THREADS", b"1")
        arguments = (self.core, request["model"].encode(), b"CPU", ctypes.c_size_t(len(settings)))
        compiled = self.make("core_compile_model_from_file", *arguments, after=settings)
        try:
            if request["outputs"]:
                self.run(compiled, request)
        finally:
            self.library.ov_compiled_model_free(compiled)


def opencv(request: Request) -> None:
    """Reading a model checks little, so it is run too."""
    import cv2

    network = cv2.dnn.readNetFromONNX(request["model"])
    for each in request["inputs"]:
        array = np.fromfile(each["file"], each["dtype"]).reshape(each["shape"])
        network.setInput(cv2.Mat(array, wrap_channels=False) if array.ndim == 3 else array, each["name"])
    found = network.forward(request["names"])
    for each, array in zip(request["outputs"] or [], found):
        np.asarray([] if array is None else array).astype(each["dtype"]).tofile(each["file"])


def main() -> None:
    serve: Callable[[Request], None] = OpenVino(sys.argv[2]) if sys.argv[1] == "openvino" else opencv
    for line in sys.stdin:
        refusal = ""
        try:
            serve(json.loads(line))
        except Exception as error:
            refusal = str(error) or type(error).__name__
        print(f"\nanswer {json.dumps(refusal)}", flush=True)


if __name__ == "__main__":
    main()
