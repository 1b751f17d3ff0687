"""Making the open body, and learning how bodies move and where the detector sees them."""
