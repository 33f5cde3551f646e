"""Flame graphs: which stacks to draw, how they fold, and the formats that they are written in."""
