"""Trains the network that reads close-ups of heads, hands and cloth."""
