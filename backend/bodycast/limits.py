"""How much input is accepted. docs/inputs.md states the same."""

MAX_PIXELS = 250_000_000
"""In a picture or a frame. Phones reach 200 million."""
MAX_SIDE = 32_000
"""Pixels. OpenCV samples pictures with 16-bit coordinates."""
MAX_FRAMES = 1_000_000
MAX_CAMERAS = 64
RESOLUTIONS = 32, 1024
"""Grid cells along the person."""
