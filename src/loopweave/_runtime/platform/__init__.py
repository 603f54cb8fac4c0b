"""What the runtime needs of the operating system. native/linux.h is its counterpart in C."""
