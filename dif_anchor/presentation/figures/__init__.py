"""The style of all figures, and the figures that several analyses draw."""
