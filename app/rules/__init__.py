"""The rules, as plain functions that pages, the API, admin commands and workers all call.

A function that changes something commits, unless its docstring says that the caller does.
"""
