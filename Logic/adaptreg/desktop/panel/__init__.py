"""The panel that both modules show, one file for each section."""
