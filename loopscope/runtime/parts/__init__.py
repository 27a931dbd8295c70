"""The pieces that designs are made of.

Code export copies these definitions into the user's module, so they import nothing from the rest of
Loopscope, and each top-level name is unique across the package.
"""
