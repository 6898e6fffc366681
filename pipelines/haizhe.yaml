# HaiZhe, a small quadrotor AUV: 16 channels at 20 Hz, in dives of about 10 s.
version: 1
rate: 20 # The logs are stamped in whole seconds, so this is what spaces their rows.

channels:
  # Commands hold their value, so a still one is not stuck.
  pwm1: {kind: command, unit: us, range: [900, 2100]}
  pwm2: {kind: command, unit: us, range: [900, 2100]}
  pwm3: {kind: command, unit: us, range: [900, 2100]}
  pwm4: {kind: command, unit: us, range: [900, 2100]}
  # Depth is worked out from pressure, so neither can vouch for the other.
  depth: {unit: m, sensor: pressure, range: [-2, 50]}
  press: {sensor: pressure}
  voltage: {unit: V, range: [0, 30]}
  roll: {kind: angle, unit: deg}
  pitch: {kind: angle, unit: deg}
  yaw: {kind: angle, unit: deg}
  # The propellers drive these into their limit of 19.6 in ordinary running.
  a_x: {unit: m/s2, range: [-21, 21]}
  a_y: {unit: m/s2, range: [-21, 21]}
  a_z: {unit: m/s2, range: [-21, 21]}
  w_row: {unit: deg/s, range: [-2000, 2000]}
  w_pitch: {unit: deg/s, range: [-2000, 2000]}
  w_yaw: {unit: deg/s, range: [-2000, 2000]}

monitors:
  vehicle:
    model: haizhe
    window: 3 # Seconds, so the first verdict comes 3 s into a dive.
    hop: 0.25
    confidence: 0.6 # A whole dive lasts 10 s, so these two are hastier than their defaults.
    raise_after: 2
    when: # With the motors at their idle command of 1100 there is nothing to diagnose.
      - {channel: pwm1, above: 1110}
    sensor_faults:
      PressureGain_constant: depth

alarms:
  vehicle/PropellerDamage_bad: {priority: critical, action: Abort the dive and replace the propeller.}
  vehicle/PropellerDamage_slight: {priority: medium, action: Inspect the propellers after this dive.}
  vehicle/AddWeight: {priority: high, action: Surface and look for fouling or water in the hull.}
  vehicle/PressureGain_constant: {priority: high, action: Surface and recalibrate the depth sensor.}
