"""Reading a config file: its YAML, its defaults, and the checks across its sections."""

from cellcut_agent.config_file.loading import digest, load, parse
from cellcut_agent.config_file.urls import address

__all__ = ["address", "digest", "load", "parse"]
