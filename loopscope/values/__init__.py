"""The user's values: showing, editing and storing them."""
