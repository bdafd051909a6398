# GB/T 32960-2016 reports as JSON, in the layout of EMQX's GB/T 32960 gateway.
# It follows the publisher's documentation and source, and was not tried on a live device.
# Values arrive in the standard's raw units. 0xFE and 0xFFFE mean abnormal, 0xFF and 0xFFFF invalid.
# For another gateway's JSON, change the topic and the fields, and keep the scales and markers.
vehicle_model: gbt32960
source:
  url: mqtt://127.0.0.1:1883
  topic: gbt32960/{vehicle}/upstream/info
  # row_seconds: 10  # set this if a terminal spreads one report over several messages
uplink:
  topic: cellcut/{vehicle}
time: {field: Data.Time, zone: "+08:00"}
label:
  field: Data.Infos[Type=Alarm].MaxAlarmLevel
  normal: 0
  invalid: [254, 255]
arrays:
  cells:
    field: Data.Infos[Type=ChargeableVoltage].SubSystems.CellsVoltage
    unit: V
    scale: 0.001
    invalid: [0, 65534, 65535]
  probes:
    field: Data.Infos[Type=ChargeableTemp].SubSystems.ProbesTemp
    unit: C
    offset: -40
    invalid: [254, 255]
signals:
  speed:
    field: Data.Infos[Type=Vehicle].Speed
    unit: km/h
    scale: 0.1
    invalid: [65534, 65535]
    step: 20
    events: false
  pack_voltage:
    field: Data.Infos[Type=Vehicle].Voltage
    unit: V
    scale: 0.1
    invalid: [0, 65534, 65535]
    step: 10
  current:
    field: Data.Infos[Type=Vehicle].Current
    unit: A
    scale: 0.1
    offset: -1000
    invalid: [65534, 65535]
    step: 25
  soc: {field: "Data.Infos[Type=Vehicle].SOC", unit: "%", invalid: [254, 255], step: 5}
  insulation: {field: "Data.Infos[Type=Vehicle].Resistance", unit: kOhm, invalid: [65534, 65535], step: 500}
  cell_max:
    field: Data.Infos[Type=Extreme].MaxBatteryVoltage
    unit: V
    scale: 0.001
    invalid: [0, 65534, 65535]
    step: 0.05
  cell_min:
    field: Data.Infos[Type=Extreme].MinBatteryVoltage
    unit: V
    scale: 0.001
    invalid: [0, 65534, 65535]
    step: 0.05
  temp_max: {field: "Data.Infos[Type=Extreme].MaxTemp", unit: C, offset: -40, invalid: [254, 255], step: 5}
  temp_min: {field: "Data.Infos[Type=Extreme].MinTemp", unit: C, offset: -40, invalid: [254, 255], step: 5}
  spread: {difference: [cell_max, cell_min], unit: V, step: 0.02}
  outlier_cell: {outlier_cell: cells}
  hottest_probe: {max_cell: probes}
