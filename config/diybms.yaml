# diyBMS v4, bank 0: a JSON object for each cell module, numbered from 0.
# It follows the publisher's documentation and source, and was not tried on a live device.
# Cells are sent eight at a time, so a row mixes readings of different ages.
vehicle_model: diybms
source:
  url: mqtt://127.0.0.1:1883
  prefix: diybms  # change this to the controller's base topic
  row_seconds: 5
  stale_seconds: 200
uplink:
  topic: cellcut/{vehicle}
label:  # 1 while any rule is active; rules 14 and 15 are timers, not faults
  topic: rule
  field: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]
  normal: 0
arrays:
  cells: {topic: "0/{index}", field: voltage, unit: V, invalid: [0]}
  probes: {topic: "0/{index}", field: exttemp, unit: C, invalid: [-40]}
signals:
  pack_voltage: {topic: bank/0, field: voltage, unit: V, invalid: [0], step: 0.5}
  current: {topic: modbus_A90, field: current, unit: A, step: 10}  # 90 is the current monitor's address
  cell_min: {min: cells, unit: V, step: 0.05}
  cell_max: {max: cells, unit: V, step: 0.05}
  spread: {spread: cells, unit: V, step: 0.02}
  outlier_cell: {outlier_cell: cells}
  cells_missing: {missing: cells, step: 1}
  temp_max: {max: probes, unit: C, step: 5}
