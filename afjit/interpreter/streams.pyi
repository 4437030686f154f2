from typing import Any

Source: Any
hits: int
