"""The user's values: showing, editing, storing and redacting them."""
