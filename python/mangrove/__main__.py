"""`python -m mangrove` is the `mangrove` command."""

from ._command import main

main()
