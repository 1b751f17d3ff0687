"""Finding people: `blazepose` and `search` in one picture, `masks/` for outlines, `video/` over time."""
