"""Recipes make the numbers and usual mistakes of our exercises. A step calls one with "Numbers: its name"."""
# ruff: noqa: F401

# Importing a module adds its recipes to RECIPES.
from lodviz.lessons.recipes import attention, convolution, gpu_threads, gradients, offsets, pooling, recurrent
from lodviz.lessons.recipes.base import RECIPES, Numbers, RandomNumbers

__all__ = ["RECIPES", "Numbers", "RandomNumbers"]
