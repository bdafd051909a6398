# Open Vehicle Monitoring System v3: a bare value on each metric's topic, and cells as a comma list.
# It follows the publisher's documentation and source, and was not tried on a live device.
vehicle_model: ovms
source:
  url: mqtt://127.0.0.1:1883
  prefix: ovms/+/{vehicle}/metric  # the + is the user name
  row_seconds: 10
  stale_seconds: 1500  # unchanged metrics are sent again every 1200 s
uplink:
  topic: cellcut/{vehicle}
label:  # a level for each cell: 0 normal, 1 warning, 2 alert
  topic: [v/b/c/voltage/alert, v/b/c/temp/alert]
  normal: 0
arrays:
  cells: {topic: v/b/c/voltage, unit: V, invalid: [0]}
  probes: {topic: v/b/c/temp, unit: C}
signals:
  soc: {topic: v/b/soc, unit: "%", step: 5}
  soh: {topic: v/b/soh, unit: "%", step: 5, events: false}
  pack_voltage: {topic: v/b/voltage, unit: V, invalid: [0], step: 10}
  current: {topic: v/b/current, unit: A, step: 25}  # positive when discharging
  pack_temp: {topic: v/b/temp, unit: C, step: 5}
  cell_min: {min: cells, unit: V, step: 0.05}
  cell_max: {max: cells, unit: V, step: 0.05}
  spread: {spread: cells, unit: V, step: 0.02}
  outlier_cell: {outlier_cell: cells}
  temp_max: {max: probes, unit: C, step: 5}
  temp_min: {min: probes, unit: C, step: 5}
