"""Other libraries' types, one module each.

None of these libraries is imported unless the user's program has already loaded it.
"""
