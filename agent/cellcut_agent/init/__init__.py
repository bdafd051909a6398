"""A first config: from a preset, from a log's columns, or from messages heard on a broker."""

from cellcut_agent.init.from_broker import from_messages
from cellcut_agent.init.from_logs import from_log
from cellcut_agent.init.presets import PRESETS, from_preset, preset_names

__all__ = ["PRESETS", "from_log", "from_messages", "from_preset", "preset_names"]
