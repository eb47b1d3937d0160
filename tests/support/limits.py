"""Runs a command under caps on its memory and its processor time, or without the rights of root."""

import ctypes
import os
import resource

from support.systems import IS_EMULATED
from support.tool import IS_SANITIZED, run


def capped(*arguments, megabytes=1024, seconds=30, **options):
    def apply_caps():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    # A sanitizer reserves terabytes of addresses, and an emulator has needs of its own.
    return run(*arguments, preexec_fn=None if IS_SANITIZED or IS_EMULATED else apply_caps, **options)


def obey_permissions():
    """Runs in a child before its program starts, so that permissions bind it even if it is root."""
    drop_from_bounding_set, override_permissions, read_and_search = 24, 1, 2
    for capability in (override_permissions, read_and_search) if os.geteuid() == 0 else ():
        ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0)
