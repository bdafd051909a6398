import sys

from cellcut_agent.cli import main

sys.exit(main())
