import logging
from argparse import Namespace

from cellcut import InputError
from cellcut.fitting import METHODS
from cellcut_agent import lineage
from cellcut_agent.commands.arguments import load_config, log_rows
from cellcut_agent.learning import Readings, fit_model

log = logging.getLogger(__name__)

METHOD_OPTIONS = ("h_stop", "scope", "max_bins", "min_bins", "confidence", "weights")


def run(options: Namespace) -> None:
    config = load_config(options)
    output = options.output or config.model
    if not output:
        raise InputError("say where to write the model: give -o MODEL, or set `model` in the config")
    if options.method not in METHODS:
        raise InputError(f"there is no method {options.method!r}; the methods are {', '.join(METHODS)}")
    readings = Readings.of(config, (row for _, row in log_rows(config, options)))
    given = {key: value for key in METHOD_OPTIONS if (value := getattr(options, key)) is not None}
    model = fit_model(config, readings, options.method, **given)
    lineage.check_size(model, output)
    model.save(output)

    learned = sum(len(signal.learned) for signal in model.signals)
    print(f"{output}: {model.kind} model {model.id}, with {learned} cuts from {len(readings.labels):,} rows")
    if reason := model.details.get("reason"):
        print(f"no supervised cuts: {reason}")
    width = max(map(len, model.names))
    for signal in model.signals:
        if signal.normal:
            cuts = "exact" if signal.exact else f"cuts {list(signal.learned)}"
            step = f", step {signal.step:g}" if signal.step else ""
            print(
                f"  {signal.name:{width}}  normal {signal.normal[0]:g} to {signal.normal[1]:g}, {cuts}{step}"
            )
        else:
            log.warning("%s has no readings in normal rows; a gateway will find its range", signal.name)
    if not config.model:
        print(f"to deploy it, set `model` in {options.config} to this file")
