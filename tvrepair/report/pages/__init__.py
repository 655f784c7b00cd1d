"""One file for each kind of page. Its `describe` gathers what the template of that name needs."""
