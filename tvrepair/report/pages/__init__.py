"""A function for each kind of page, which names its template and gathers what that needs."""
