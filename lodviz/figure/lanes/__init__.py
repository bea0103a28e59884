"""The unrolled network: a lane for each sequence, a cell for each step, and the inside of one cell.

network.py says what there is to draw, picture.py draws the lanes and inside.py a cell. Nothing here
computes a state or a gradient. In the browser, static/lanes.js opens the cells.
"""

from .inside import draw_inside
from .key import draw_key, draw_weight
from .network import Lane, LaneCell, Network, Vector
from .picture import draw_lanes
from .tiles import Tiles

__all__ = [
    "Lane",
    "LaneCell",
    "Network",
    "Tiles",
    "Vector",
    "draw_inside",
    "draw_key",
    "draw_lanes",
    "draw_weight",
]
