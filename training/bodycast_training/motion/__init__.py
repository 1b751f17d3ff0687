"""What the body fit learns from synthetic people, and how it is measured."""
