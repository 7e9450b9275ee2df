"""The `mangrove` command.

The native code also starts this file as a script, to decode an FST file and for each task on a cluster.
"""

import os
import signal
import sys

if __package__:
    from . import _native
else:
    # A decoder is started for each reading of a file, so it loads no more of the package than it needs.
    sys.path.append(os.path.dirname(__file__))
    import _native  # type: ignore[import-not-found, no-redef]


def offer_command() -> None:
    """Tell the native code how to start the command. If it cannot, it decodes on a thread."""
    # In a frozen application `sys.executable` is that application, and no interpreter.
    if sys.executable and not getattr(sys, "frozen", False):
        # -I and -S keep out the user's start-up code, which might print into the decoder's pipes.
        _native.set_launcher([sys.executable, "-I", "-S", os.path.abspath(__file__)])


def main() -> None:
    """Run the command that the arguments name, and exit."""
    # Python's handler would only note Ctrl-C, for when the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    offer_command()
    sys.exit(_native.run_command(sys.argv[1:]))


if __name__ == "__main__":
    main()
