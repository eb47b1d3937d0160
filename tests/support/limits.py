"""Runs a command under caps on its memory and its processor time."""

import resource

from support.tool import IS_SANITIZED, run


def capped(*arguments, megabytes=1024, seconds=30, **options):
    def apply_caps():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    # A sanitizer reserves terabytes of addresses.
    return run(*arguments, preexec_fn=None if IS_SANITIZED else apply_caps, **options)
