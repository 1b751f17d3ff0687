"""Who is who, across the views and over time."""
