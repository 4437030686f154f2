def count() -> int:
    """How many plans the cache holds."""

def forget(donate_from: int = -1) -> int:
    """Empty the cache, and perhaps set the bytes from which results take over dead inputs.

    Gives that number as it was.
    """
