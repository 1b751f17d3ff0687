"""Who is in a photo, and the outline of each."""
