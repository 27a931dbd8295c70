"""The sidebar form that edits a design."""
