"""The ways to draw a panel. Each makes SVG of a known size."""
