import sys

from bodycast.cli import main

sys.exit(main())
