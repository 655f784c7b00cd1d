"""Where moved rows go: the coupling of least cost."""
