"""Asks onnx.checker and ONNX Runtime about a broken model. Either may crash on one, so each runs in a child."""

import os
import signal

import onnx

from support.runtime import compute


def rejects(work):
    """None if it crashes or hangs."""
    if (child := os.fork()) == 0:
        signal.alarm(10)
        for name in (signal.SIGSEGV, signal.SIGFPE, signal.SIGABRT, signal.SIGALRM):
            signal.signal(name, signal.SIG_DFL)
        try:
            work()
        except Exception:
            os._exit(1)
        os._exit(0)
    return {0: False, 1: True}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def checker_rejects(model):
    return rejects(lambda: onnx.checker.check_model(model, full_check=True))


def runtime_rejects(model, inputs):
    return rejects(lambda: compute(model, inputs))
