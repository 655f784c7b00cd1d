"""Tables and saved models, to and from files."""
