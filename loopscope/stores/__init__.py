"""SQLite and Postgres behind one interface. All SQL is here."""
