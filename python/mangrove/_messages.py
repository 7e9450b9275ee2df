"""What a job has to say besides its result."""

import inspect
import logging
import os
import warnings


class MangroveWarning(UserWarning):
    """What the command prints as a warning or a hint, such as that a signal is too wide to mine."""


def tell(kind: str, text: str) -> None:
    """Pass a message of the native code on: a choice to the log, and the rest as a warning."""
    if kind == "note":
        logging.getLogger("mangrove").info("%s", text)
    else:
        warnings.warn(text, MangroveWarning, stacklevel=_own_frames())


def _own_frames() -> int:
    """Count the package's frames on the stack, so that a warning points at the line that called it."""
    frame = inspect.currentframe()
    count = 0
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame = frame.f_back
        count += 1
    return count
