"""What turns a model's objects into a shared library that a C program can use."""
