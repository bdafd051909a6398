# A JK-BMS read by esphome-jk-bms with MQTT switched on: a bare value on each sensor's topic.
# It follows the publisher's documentation and source, and was not tried on a live device.
# Topics come from the sensors' names. If yours start with the node's name, add it: jk-bms_current/state.
vehicle_model: jk-bms
source:
  url: mqtt://127.0.0.1:1883
  prefix: jk-bms/sensor  # jk-bms is the node's name
  row_seconds: 5
  stale_seconds: 120
uplink:
  topic: cellcut/{vehicle}
label:  # the names of the active errors, or nothing
  topic: errors/state
  map: {"": 0}
  otherwise: 1
  invalid: [Offline]  # the BMS is out of reach, which is no battery fault
  normal: 0
arrays:
  cells: {topic: "cell_voltage_{index}/state", unit: V, invalid: [0]}  # unused inputs read 0 V
  probes: {topic: "temperature_sensor_{index}/state", unit: C, invalid: [-200]}
signals:
  soc: {topic: state_of_charge/state, unit: "%", step: 5}
  pack_voltage: {topic: total_voltage/state, unit: V, invalid: [0], step: 0.5}
  current: {topic: current/state, unit: A, step: 10}
  mosfet_temp: {topic: power_tube_temperature/state, unit: C, step: 5}
  cell_min: {min: cells, unit: V, step: 0.05}
  cell_max: {max: cells, unit: V, step: 0.05}
  spread: {spread: cells, unit: V, step: 0.02}
  outlier_cell: {outlier_cell: cells}
  temp_max: {max: probes, unit: C, step: 5}
