from argparse import Namespace

from cellcut_agent.daemon import Daemon


def run(options: Namespace) -> None:
    Daemon(options.config).run()
