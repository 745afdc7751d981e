"""Work that takes time: the worker process, and the steps around each of its commands."""
