# A battery on Victron Venus OS: {"value": x} on each path. Cell paths are those of dbus-serialbattery.
# It follows the publisher's documentation and source, and was not tried on a live device.
vehicle_model: victron
vehicle_id: c0619ab00000  # change this to your VRM portal id, or nothing is published
source:
  url: mqtt://127.0.0.1:1883
  prefix: N/{vehicle}/battery/+  # with several batteries, replace the + by one's instance number
  row_seconds: 5
  stale_seconds: 0  # values come only when they change; a device that goes away sends empty payloads
  poll:  # Venus OS falls silent 60 s after the last keepalive
    topic: R/{vehicle}/keepalive
    first_payload: ""  # asks for every value
    payload: '{"keepalive-options":["suppress-republish"]}'
    every_seconds: 30
uplink:
  topic: cellcut/{vehicle}
label:  # the highest of all alarms: 0 ok, 1 warning, 2 alarm
  topic: Alarms/+
  normal: 0
arrays:
  cells: {topic: "Voltages/Cell{index}", unit: V, invalid: [0]}
signals:
  soc: {topic: Soc, unit: "%", step: 5}
  pack_voltage: {topic: Dc/0/Voltage, unit: V, invalid: [0], step: 0.5}
  current: {topic: Dc/0/Current, unit: A, step: 10}
  pack_temp: {topic: Dc/0/Temperature, unit: C, step: 5}
  cell_min: {topic: System/MinCellVoltage, unit: V, invalid: [0], step: 0.05}
  cell_max: {topic: System/MaxCellVoltage, unit: V, invalid: [0], step: 0.05}
  spread: {difference: [cell_max, cell_min], unit: V, step: 0.02}
  temp_max: {topic: System/MaxCellTemperature, unit: C, step: 5}
  outlier_cell: {outlier_cell: cells}
