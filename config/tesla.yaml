# Tesla fleet-telemetry's MQTT dispatcher: a bare JSON value on each field's topic.
# It follows the publisher's documentation and source, and was not tried on a live device.
# The vehicle is the VIN, so the VIN is in the uplink topic too. Check the units against your cars.
vehicle_model: tesla
source:
  url: mqtt://127.0.0.1:1883
  prefix: telemetry/{vehicle}/v  # telemetry is the dispatcher's topic_base
  row_seconds: 10
  stale_seconds: 0  # fields come only when they change, and an invalid one comes as null
uplink:
  topic: cellcut/{vehicle}
label:
  topic: BMSState
  map: {BMSStateFault: 1, BMSStateWeld: 1}
  otherwise: 0
  invalid: [BMSStateUnknown, BMSStateSNA]
  normal: 0
signals:
  soc: {topic: Soc, unit: "%", step: 5}
  pack_voltage: {topic: PackVoltage, unit: V, step: 10}
  current: {topic: PackCurrent, unit: A, step: 50}
  cell_min: {topic: BrickVoltageMin, unit: V, step: 0.05}
  cell_max: {topic: BrickVoltageMax, unit: V, step: 0.05}
  spread: {difference: [cell_max, cell_min], unit: V, step: 0.02}
  lowest_brick: {topic: NumBrickVoltageMin, exact: true, events: false}
  temp_min: {topic: ModuleTempMin, unit: C, step: 5}
  temp_max: {topic: ModuleTempMax, unit: C, step: 5}
  insulation: {topic: IsolationResistance, step: 500}
