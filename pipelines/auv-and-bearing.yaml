# One service for two machines: HaiZhe's telemetry at 20 Hz, and a bearing's vibration at 12 kHz.
# Each monitor has its own channels, grid and model, and neither waits for the other's source.
version: 1
rate: 20 # Of each channel that gives none.

channels:
  # As in haizhe.yaml.
  pwm1: {kind: command, unit: us, range: [900, 2100]}
  pwm2: {kind: command, unit: us, range: [900, 2100]}
  pwm3: {kind: command, unit: us, range: [900, 2100]}
  pwm4: {kind: command, unit: us, range: [900, 2100]}
  depth: {unit: m, sensor: pressure, range: [-2, 50]}
  press: {sensor: pressure}
  voltage: {unit: V}
  roll: {kind: angle, unit: deg}
  pitch: {kind: angle, unit: deg}
  yaw: {kind: angle, unit: deg}
  a_x: {unit: m/s2}
  a_y: {unit: m/s2}
  a_z: {unit: m/s2}
  w_row: {unit: deg/s}
  w_pitch: {unit: deg/s}
  w_yaw: {unit: deg/s}
  # As in bearing.yaml, with their own rate.
  DE_time: {kind: vibration, rate: 12000}
  FE_time: {kind: vibration, rate: 12000}

monitors:
  vehicle:
    model: haizhe
    channels: [pwm1, pwm2, pwm3, pwm4, depth, press, voltage, roll, pitch, yaw,
               a_x, a_y, a_z, w_row, w_pitch, w_yaw]
    window: 3
    hop: 0.25
    confidence: 0.6
    raise_after: 2
    when: [{channel: pwm1, above: 1110}]
    sensor_faults: {PressureGain_constant: depth}
  bearing:
    model: bearing
    channels: [DE_time, FE_time]
    rate: 9000
    window: 0.2
    hop: 0.1
