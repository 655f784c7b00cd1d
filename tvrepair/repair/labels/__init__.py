"""Which training labels to change, so that a model of them treats the groups alike."""
