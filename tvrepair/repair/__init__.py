"""From a histogram to a plan, and from a plan to draws."""
