# The ten pack signals of the BatICM electric car logs (github.com/BatICM/unsupervised-battery-faults),
# sent as one flat JSON object a row.
vehicle_model: baticm
source:
  url: mqtt://127.0.0.1:1883
  topic: bms/{vehicle}/telemetry
uplink:
  topic: fleet/{vehicle}/bms
time: {field: tboxTime}
label: {field: BMSWarningInformation, normal: 0}
signals:
  speed: {field: vehSpeed, unit: km/h, invalid: [6553.4, 6553.5]}
  pack_voltage: {field: BMSBatteryVoltage, unit: V, invalid: [0, 6553.4, 6553.5]}
  cell_max: {field: BMSCellVoltageMax, unit: V, invalid: [0, 65.534, 65.535]}
  cell_min: {field: BMSCellVoltageMin, unit: V, invalid: [0, 65.534, 65.535]}
  current: {field: BMSBatteryCurrent, unit: A, invalid: [5553.4, 5553.5]}
  soc: {field: vehBMSPackSOC, unit: "%", invalid: [254, 255]}
  temp_max: {field: BMSProbeTempMax, unit: C, invalid: [214, 215]}
  temp_min: {field: BMSProbeTempMin, unit: C, invalid: [214, 215]}
  insulation: {field: insulationResistance, invalid: [65534, 65535]}  # its scale differs between cars
  spread: {difference: [cell_max, cell_min], unit: V}
