"""The steps of a registration that need no network."""
