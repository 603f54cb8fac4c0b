"""`loopweave.kernel`: all that lies between a Python function and the stages. Only `build` loads the compiler."""
