"""The twin of `streams.pyx`, which fills arrays with the numbers of NumPy's bit generators.

In plain Python that would gain nothing, so here NumPy draws everything itself.
"""

from typing import Any

#: The class that fills, or None.
Source: Any = None
