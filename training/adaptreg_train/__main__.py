"""For torchrun, which starts modules: `torchrun -m adaptreg_train fit ...`."""

import sys

from adaptreg_train.cli import main

sys.exit(main())
