vehicle_model: golden
vehicle_id: gateway
model: model.json
state_dir: state
source: {url: "mqtt://127.0.0.1:1883", topic: "bms/{vehicle}/telemetry"}
uplink: {topic: "fleet/{vehicle}/bms", frame_rows: 10, spool_bytes: 4096}
time: {field: t}
label: {field: alarm}
raw: {rows_before: 3, rows_after: 2}
arrays:
  cells: {unit: V}
signals:
  cell: {unit: V, hysteresis: 0.01}
  temp: {unit: C, limits: [55]}
  current: {unit: A, step: 10}
  odometer: {unit: km, exact: true, events: false}
  lowest: {min_cell: cells}
