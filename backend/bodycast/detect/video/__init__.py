"""Following people through footage. `watch` is the way in, and `tracking` does the work for one camera."""
