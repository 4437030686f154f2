def turn_off() -> None:
    """Make every operation of the plans to come a call of NumPy's."""
