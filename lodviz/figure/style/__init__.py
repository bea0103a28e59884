"""What every picture shares: colours, numbers as text, SVG shapes, and Plotly."""
