"""`afjit.profile` and `afjit run --profile`: where the time goes, by the user's own lines."""

from afjit._profile.events import profile
