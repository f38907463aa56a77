import sys

from lcmodels.cli import main

sys.exit(main())
