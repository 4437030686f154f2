import sys

from afjit.cli import main

sys.exit(main())
