"""The CUDA brain kernel: its source, its build, and its call from JAX."""
