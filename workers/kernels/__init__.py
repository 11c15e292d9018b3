"""The tools that kernels are written with: a compiler decorator and vector primitives."""
