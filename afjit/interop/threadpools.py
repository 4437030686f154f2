"""Lets threadpoolctl, which scikit-learn and joblib use, see and limit afjit's threads."""

from afjit.base import threads
from afjit.base.settings import settings
from afjit.base.version import VERSION


def register() -> None:
    """Call this once threadpoolctl is imported."""
    import threadpoolctl

    class Controller(threadpoolctl.LibController):
        user_api = internal_api = "afjit"
        filename_prefixes = ("blocks.cpython",)
        check_symbols = ("PyInit_blocks",)

        def get_num_threads(self) -> int:
            return threads.cores()

        def set_num_threads(self, count: int) -> None:
            # Putting the old count back must end the limit, so that the affinity is followed again.
            settings.pool_threads = 0
            settings.pool_threads = 0 if count == threads.cores() else count

        def get_version(self) -> str:
            return VERSION

    threadpoolctl.register(Controller)
