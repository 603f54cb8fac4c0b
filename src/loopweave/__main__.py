"""`python -m loopweave`."""

from loopweave._tools.cli import main

main()
