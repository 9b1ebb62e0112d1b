"""`python -m clhost` is the `clhost` command."""

from clhost_command import main

main()
