"""The operators. One with kernels of its own is a folder: op.py, reference.py, cpu.py, gpu.py, kernel.cu."""
