"""From affine IR to LLVM text and machine code."""
