# The simulated AUV of `keelwatch demo` and `keelwatch simulate`. No real vehicle is behind it.
version: 1
rate: 20

channels:
  # Two thrusters drive and steer, and two hold depth and pitch. Commands may hold still.
  cmd_port: {kind: command, unit: "%", range: [-100, 100]}
  cmd_starboard: {kind: command, unit: "%", range: [-100, 100]}
  cmd_bow: {kind: command, unit: "%", range: [-100, 100]}
  cmd_stern: {kind: command, unit: "%", range: [-100, 100]}
  # A range is what the sensor can truly read, not what is usual: training learns that.
  rpm_port: {unit: rpm, range: [-5000, 5000]}
  rpm_starboard: {unit: rpm, range: [-5000, 5000]}
  speed: {unit: m/s, range: [-3, 3]}
  depth: {unit: m, range: [-1, 100]}
  heading: {kind: angle, unit: deg} # Wraps from 360 to 0.
  pitch: {kind: angle, unit: deg}
  yaw_rate: {unit: deg/s, range: [-250, 250]}
  accel_z: {kind: vibration, unit: m/s2, range: [-40, 40]}
  voltage: {unit: V, range: [0, 36]}
  current: {unit: A, range: [-1, 60]}
  motor_temp: {unit: degC, range: [-10, 150]}
  leak: {kind: command, range: [0, 1]} # A switch: 0 while the hull is dry.

monitors:
  vehicle:
    model: simulated-auv
    # All but the leak switch, which never moves in training and has a rule instead.
    channels: [cmd_port, cmd_starboard, cmd_bow, cmd_stern, rpm_port, rpm_starboard, speed, depth,
               heading, pitch, yaw_rate, accel_z, voltage, current, motor_temp]
    window: 3 # Seconds of data behind each verdict.
    hop: 0.5 # Seconds between verdicts.
    rules: # Plain limits need no model.
      leak:
        when: [{channel: leak, above: 0.5}]
        raise_after: 0.2
      low_battery: # The delay and the hysteresis ride out the sag of a hard manoeuvre.
        when: [{channel: voltage, below: 23.5, hysteresis: 1}]
        raise_after: 5

alarms:
  vehicle/leak: {priority: critical, action: Drop the ballast and surface now.}
  vehicle/low_battery: {priority: high, action: End the mission and return to the ship.}
  vehicle/damaged_propeller: {priority: high, action: Slow down and return to replace the propeller.}
  vehicle/fouled_thruster: {priority: high, action: Reverse the thruster briefly to shed the weed or line.}
  vehicle/weak_thruster: {priority: medium, action: Check the motor and its controller after this dive.}
  vehicle/added_weight: {priority: high, action: Surface and look for a snag or water in the hull.}
