# A water pump in a closed loop, as on the SKAB test rig: eight sensors at about 1 Hz.
version: 1
rate: 1

channels:
  # The rig has already reduced vibration to its RMS, so these are ordinary measurements.
  Accelerometer1RMS: {unit: g, range: [0, 20]}
  Accelerometer2RMS: {unit: g, range: [0, 20]}
  Current: {unit: A, range: [0, 20]}
  Pressure: {unit: bar, range: [-3, 10]}
  Temperature: {unit: degC, range: [-20, 200]} # The motor's body.
  Thermocouple: {unit: degC, range: [-20, 120]} # The water.
  Voltage: {unit: V, range: [0, 400]}
  Volume Flow RateRMS: {unit: l/min, range: [0, 300]}

monitors:
  pump:
    model: pump
    # Both temperatures drift all day, and would tell the model the hour rather than the fault.
    channels: [Accelerometer1RMS, Accelerometer2RMS, Current, Pressure, Voltage, Volume Flow RateRMS]
    window: 30 # Seconds.
    hop: 5
    raise_after: 30 # A slow process has passing upsets.
    rules: # So they have plain limits instead. Set these from your motor's plate.
      hot_motor:
        when: [{channel: Temperature, above: 105, hysteresis: 5}]
        raise_after: 10
      hot_water:
        when: [{channel: Thermocouple, above: 40, hysteresis: 2}]
        raise_after: 10

alarms:
  pump/throttled: {priority: medium, action: Check the valves and the strainer for a blockage.}
  pump/hot_motor: {priority: critical, action: Stop the pump and let it cool.}
  pump/hot_water: {priority: medium, action: Check the loop's cooling.}
