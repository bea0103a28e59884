"""The arithmetic behind the drawn cells, and the animations made from it."""
