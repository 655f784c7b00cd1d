"""The estimators and table-level tools, over the layers below."""
