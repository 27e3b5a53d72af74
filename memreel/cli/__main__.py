import sys

from memreel.cli import main

sys.exit(main())
