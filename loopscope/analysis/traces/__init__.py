"""A branch as plain data, and the one comparison of two of them, for Compare and for replay."""
