import sys

from pytest_tfharness.cli import main

sys.exit(main())
