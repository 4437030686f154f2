from afjit.interpreter.groups import Loadable
from afjit.kernels.forms import Form

class Choice(Loadable):
    """What is known of the tiers of the groups that have one form."""

    form: Form
    #: The form in `marshal`'s format, which takes a tenth of the memory; and its instructions.
    packed: bytes
    size: int
    #: Its kernel's name in the disk cache, once that has been looked for.
    key: str | None
    #: Why it can have no kernel.
    obstacle: str | None
    #: The seconds that those groups are thought to have taken.
    spent: float
    is_requested: bool
