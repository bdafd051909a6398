"""From MQTT messages to rows, with no I/O, no clock and no numpy."""

from cellcut_agent.intake.cells import cell_name
from cellcut_agent.intake.problems import Rejected
from cellcut_agent.intake.router import Intake

__all__ = ["Intake", "Rejected", "cell_name"]
