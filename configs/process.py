"""Setting up the process that a command runs in, so that Ctrl-C and --help act at once."""

import argparse
import contextlib
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

INTERRUPTED = 128 + signal.SIGINT  # the exit status that shells use for it
advice = ""  # This is printed after an interruption. The current job sets it.
_until_exit = contextlib.ExitStack()


def begin(package: str) -> None:
    """Handle Ctrl-C and --help before a command's slow imports begin.

    Call it from the package of commands, which `python -m` imports before the command itself. The
    imports that follow take seconds, and a Ctrl-C during them would give a traceback or be lost.
    """
    if sys.argv[0] != "-m":  # Python keeps "-m" there until it has found the module.
        return
    name = sys.orig_argv[-len(sys.argv)]
    if name.startswith(f"{package}."):
        collect_garbage_rarely()
        _until_exit.enter_context(stopping_at_once())
        from configs.command import answer_help

        answer_help(name)


def collect_garbage_rarely() -> None:
    """Importing and tracing make millions of objects that live on, which Python would rescan."""
    gc.set_threshold(50_000, 20, 20)


@contextlib.contextmanager
def lazy_help_allowed() -> Iterator[None]:
    """Turn off Python 3.14's check of argparse help texts, which one of Hydra 1.3's fails."""
    with mock.patch.object(argparse.ArgumentParser, "_check_help", create=True):
        yield


def is_the_program(name: str) -> bool:
    """Whether this process was started for the module `name`, and not for a notebook or a test."""
    started = sys.orig_argv[-len(sys.argv)] if len(sys.orig_argv) > len(sys.argv) else ""
    return started == name or Path(started).name == f"{name.rpartition('.')[2]}.py"


@contextlib.contextmanager
def stopping_at_once() -> Iterator[None]:
    """Make Ctrl-C end the process as a kill would, without waiting for a chunk or a compilation.

    A run can be resumed after a kill at any moment. Python runs a handler only once the main
    thread has come back from compiled code, so another thread waits for the signal.
    """
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    listening, told = socket.socketpair()
    told.setblocking(False)
    earlier = signal.set_wakeup_fd(told.fileno())
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_wait_for_interruption, args=[listening], daemon=True).start()
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.set_wakeup_fd(earlier)
        told.close()


def _wait_for_interruption(listening: socket.socket) -> None:
    with listening:
        while numbers := listening.recv(16):
            if signal.SIGINT in numbers:
                _stop()


def _stop() -> None:
    import psutil

    try:
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "wandb" not in child.name():  # it saves what it has, and ends by itself
                    child.terminate()
        os.write(2, f"\nInterrupted. {advice}".rstrip().encode(errors="replace") + b"\n")
        sys.stdout.flush()
    finally:
        os._exit(INTERRUPTED)
