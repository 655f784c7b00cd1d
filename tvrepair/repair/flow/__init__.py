"""The flow formulation, for every other promise and rule."""
