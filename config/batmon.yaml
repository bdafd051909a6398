# batmon-ha: a bare value on each topic, and a topic for each cell.
# It follows the publisher's documentation and source, and was not tried on a live device.
vehicle_model: batmon
source:
  url: mqtt://127.0.0.1:1883
  prefix: battery1  # change this to the device's alias
  row_seconds: 10
  stale_seconds: 120
uplink:
  topic: cellcut/{vehicle}
label: {topic: problem, normal: OFF}  # only some kinds of BMS report it
arrays:
  cells: {topic: "cell_voltages/{index}", unit: V, invalid: [0]}  # min, max and delta beside them are skipped
  probes: {topic: "temperatures/{index}", unit: C}
signals:
  soc: {topic: soc/soc_percent, unit: "%", step: 5}
  pack_voltage: {topic: soc/total_voltage, unit: V, invalid: [0], step: 0.5}
  current: {topic: soc/current, unit: A, step: 10}  # positive when discharging
  cell_min: {min: cells, unit: V, step: 0.05}
  cell_max: {max: cells, unit: V, step: 0.05}
  spread: {spread: cells, unit: V, step: 0.02}
  outlier_cell: {outlier_cell: cells}
  temp_max: {max: probes, unit: C, step: 5}
  temp_min: {min: probes, unit: C, step: 5}
