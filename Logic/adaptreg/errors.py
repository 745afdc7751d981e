"""The errors that users are meant to see."""


class InputError(ValueError):
    """Input that is refused. The message is one line that names the file, where there is one, and the cause."""


def is_out_of_memory(error: Exception) -> bool:
    """torch raises a plain RuntimeError on CPUs and on Apple's GPUs, so the type alone does not tell."""
    wordings = ("out of memory", "allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or any(wording in str(error) for wording in wordings)
