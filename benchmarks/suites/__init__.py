"""One module per suite. Each has `cases(quick)`, which yields its cases."""
