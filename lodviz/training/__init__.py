"""A model that learns who is speaking, built from `kernels` and `K.vjp` alone. See docs/training.md."""
