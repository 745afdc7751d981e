"""The adaptreg command."""
