"""One module for each command, holding a function of the same name.

Every module here is imported at start-up, so each imports its machinery inside the function.
"""
