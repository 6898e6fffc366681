# A BlueROV2 or any other ArduSub vehicle, live or from its .tlog and .BIN logs.
# The rules and sensor checks work at once. To add a model of your own vehicle in health:
#   keelwatch train ardusub LOGS -o rov.model
version: 1
rate: 2 # The slowest at which ground stations ask for these messages.

adapters:
  autopilot:
    # In BlueOS, add a MAVLink endpoint of the type "UDP Client" with this address.
    mavlink: {url: "udp://127.0.0.1:14560"}

# Each field is named as in MAVLink, and then as in the autopilot's own log. A channel that is
# `optional` may be absent from a vehicle. Drop that word from those that yours has.
channels:
  thruster1: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo1_raw", RCOU.C1]}
  thruster2: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo2_raw", RCOU.C2]}
  thruster3: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo3_raw", RCOU.C3]}
  thruster4: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo4_raw", RCOU.C4], optional: true, unavailable: [0]}
  thruster5: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo5_raw", RCOU.C5], optional: true, unavailable: [0]}
  thruster6: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo6_raw", RCOU.C6], optional: true, unavailable: [0]}
  thruster7: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo7_raw", RCOU.C7], optional: true, unavailable: [0]}
  thruster8: {kind: command, unit: us, field: ["SERVO_OUTPUT_RAW[0].servo8_raw", RCOU.C8], optional: true, unavailable: [0]}

  voltage: {unit: V, range: [0, 60], field: [SYS_STATUS.voltage_battery, "BAT[0].Volt"], optional: true}
  current: {unit: A, range: [-5, 300], field: [SYS_STATUS.current_battery, "BAT[0].Curr"], optional: true}

  # The first barometer is on the autopilot, inside the hull. The second is in the water.
  hull_pressure: {unit: bar, range: [0.2, 5], field: [SCALED_PRESSURE.press_abs, "BARO[0].Press"], sensor: hull}
  hull_temperature: {unit: degC, range: [-30, 125], field: [SCALED_PRESSURE.temperature, "BARO[0].Temp"], sensor: hull}
  water_pressure: {unit: bar, range: [0.5, 110], field: [SCALED_PRESSURE2.press_abs, "BARO[1].Press"], stuck_after: 30, optional: true}

  roll: {kind: angle, unit: deg, field: [ATTITUDE.roll, ATT.Roll]}
  pitch: {kind: angle, unit: deg, field: [ATTITUDE.pitch, ATT.Pitch]}
  yaw_rate: {unit: deg/s, range: [-2000, 2000], field: ["RAW_IMU[0].zgyro", "IMU[0].GyrZ"]}
  vibration: {unit: m/s2, range: [0, 200], field: [VIBRATION.vibration_z, "VIBE[0].VibeZ"]}

  # What the autopilot itself reports, as 0 or 1. Only MAVLink carries these.
  leak: {kind: command, field: HEARTBEAT.leak, rate: 1, optional: true}
  gyro_failing: {kind: command, field: SYS_STATUS.failing.gyro, optional: true}
  accel_failing: {kind: command, field: SYS_STATUS.failing.accel, optional: true}
  compass_failing: {kind: command, field: SYS_STATUS.failing.mag, optional: true}

monitors:
  vehicle:
    # What a model learns: how current, shaking and motion follow the thrusters. Voltage, depth and
    # temperature differ from dive to dive, so they have rules instead.
    channels: [thruster1, thruster2, thruster3, thruster4, thruster5, thruster6, thruster7, thruster8,
               current, vibration, roll, pitch, yaw_rate]
    rate: 4
    window: 5
    raise_after: 10
    rules:
      leak:
        when: [{channel: leak, above: 0.5}]
      hull_pressure: # Warming alone takes a sealed hull to about 1.15 bar.
        when: [{channel: hull_pressure, above: 1.25, hysteresis: 0.03}]
        raise_after: 2
      hot_hull:
        when: [{channel: hull_temperature, above: 75, hysteresis: 3}]
        raise_after: 5
      too_deep: # 100 m. Set it from your enclosure's rating.
        when: [{channel: water_pressure, above: 11, hysteresis: 0.2}]
        raise_after: 1
      low_battery: # Four lithium-ion cells. Under 6 V there is no battery, as on USB power.
        when: [{channel: voltage, above: 6, below: 13, hysteresis: 0.5}]
        raise_after: 10 # Full thrust makes it sag for a moment.
        clear_after: 30
      overcurrent: # Set it from your battery's continuous rating.
        when: [{channel: current, above: 90, hysteresis: 10}]
        raise_after: 5
      shaking:
        when: [{channel: vibration, above: 30, hysteresis: 10}]
        raise_after: 5
      gyro_failing:
        when: [{channel: gyro_failing, above: 0.5}]
        raise_after: 10
      accel_failing:
        when: [{channel: accel_failing, above: 0.5}]
        raise_after: 10
      compass_failing:
        when: [{channel: compass_failing, above: 0.5}]
        raise_after: 10

alarms:
  vehicle/leak: {priority: critical, latch: true, action: Surface now and cut the power.}
  vehicle/hull_pressure: {priority: critical, action: "Surface now: water or a venting battery may be filling the hull."}
  vehicle/too_deep: {priority: critical, action: Ascend.}
  vehicle/hot_hull: {action: "Put the vehicle in the water, or switch it off."}
  vehicle/low_battery: {action: Return and surface.}
  vehicle/overcurrent: {action: Lower the gain and look for a jammed thruster.}
  vehicle/shaking: {priority: medium, action: Look for a broken or fouled propeller.}
  vehicle/*_failing: {action: Use manual mode and surface.}
  vehicle/unknown: {action: Check the thrusters and the trim.}
