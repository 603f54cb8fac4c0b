"""`python -m loopweave`."""

from loopweave._driver.cli import main

main()
