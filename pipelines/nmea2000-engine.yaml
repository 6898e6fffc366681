# An engine on an NMEA 2000 network, live or from a log. `[0]` is its instance: the only or the
# port engine. The rules and sensor checks work at once; take their limits from your engine's manual.
# To add a model of your own engine in health:
#   keelwatch train nmea2000-engine LOGS -o engine.model
version: 1
rate: 1 # The standard asks for 2 to 10 Hz, but many gateways are slower.

adapters:
  engine:
    nmea2000: {url: "can://can0"}

# A channel that is `optional` may be absent from an engine. Drop that word from those that yours has.
channels:
  rpm: {unit: rpm, range: [0, 10000], field: "engineParametersRapidUpdate[0].speed"}
  boost: {unit: bar, range: [0, 6], field: "engineParametersRapidUpdate[0].boostPressure", optional: true}
  oil_pressure: {unit: bar, range: [0, 15], field: "engineParametersDynamic[0].oilPressure", optional: true}
  oil_temperature: {unit: degC, range: [-40, 200], field: "engineParametersDynamic[0].oilTemperature", optional: true}
  coolant: {unit: degC, range: [-40, 160], field: "engineParametersDynamic[0].temperature", optional: true}
  alternator: {unit: V, range: [0, 40], field: "engineParametersDynamic[0].alternatorPotential", optional: true}
  fuel_rate: {unit: L/h, range: [0, 1000], field: "engineParametersDynamic[0].fuelRate", optional: true}
  gear_oil_temperature: {unit: degC, range: [-40, 200], field: "transmissionParametersDynamic[0].oilTemperature", optional: true}
  battery: {unit: V, range: [0, 70], field: "batteryStatus[0].voltage", rate: 0.5, optional: true}
  fuel_level: {unit: "%", range: [-5, 110], field: "fluidLevel[0:fuel].level", rate: 0.2, optional: true}

  # The engine's own warnings, as 0 or 1.
  check_engine: {kind: command, field: "engineParametersDynamic[0].discreteStatus1.checkEngine", optional: true}
  says_hot: {kind: command, field: "engineParametersDynamic[0].discreteStatus1.overTemperature", optional: true}
  says_low_oil: {kind: command, field: "engineParametersDynamic[0].discreteStatus1.lowOilPressure", optional: true}
  water_flow: {kind: command, field: "engineParametersDynamic[0].discreteStatus1.waterFlow", optional: true}
  water_in_fuel: {kind: command, field: "engineParametersDynamic[0].discreteStatus1.waterInFuel", optional: true}

monitors:
  engine:
    # What a model learns: how these follow the speed and each other, while the engine runs.
    channels: [rpm, boost, oil_pressure, coolant, alternator, fuel_rate]
    when: [{channel: rpm, above: 400}]
    settle: 5
    rate: 10
    window: 5
    raise_after: 20
    rules:
      low_oil_pressure:
        when: [{channel: oil_pressure, below: 0.7, hysteresis: 0.2}, {channel: rpm, above: 400}]
        raise_after: 5 # Pressure takes a moment to build after a start.
      overheating:
        when: [{channel: coolant, above: 100, hysteresis: 5}]
        raise_after: 3
      hot_oil:
        when: [{channel: oil_temperature, above: 130, hysteresis: 5}]
        raise_after: 10
      hot_gearbox:
        when: [{channel: gear_oil_temperature, above: 95, hysteresis: 5}]
        raise_after: 10

      # The limits of voltage are for 12 V lead-acid. Double them for 24 V.
      not_charging:
        when: [{channel: alternator, below: 12.4, hysteresis: 0.3}, {channel: rpm, above: 1000}]
        raise_after: 60
      overcharging:
        when: [{channel: alternator, above: 15.5, below: 20, hysteresis: 0.3}]
        raise_after: 10
      flat_battery:
        when: [{channel: battery, below: 11.8, hysteresis: 0.4}]
        raise_after: 60 # Longer than any cranking.
      low_fuel:
        when: [{channel: fuel_level, below: 15, hysteresis: 5}]
        raise_after: 60 # Fuel sloshes.

      # A converter with an unwired switch sets these two for ever, so a reading must bear them out.
      # If your engine sends the warning but no reading, remove the second comparison.
      temperature_warning:
        when: [{channel: says_hot, above: 0.5}, {channel: coolant, above: 85}]
        raise_after: 3
      oil_warning:
        when: [{channel: says_low_oil, above: 0.5}, {channel: oil_pressure, below: 1.2}, {channel: rpm, above: 400}]
        raise_after: 5
      check_engine:
        when: [{channel: check_engine, above: 0.5}, {channel: rpm, above: 400}]
        raise_after: 5
      no_cooling_water:
        when: [{channel: water_flow, above: 0.5}, {channel: rpm, above: 400}]
        raise_after: 10
      water_in_fuel:
        when: [{channel: water_in_fuel, above: 0.5}]
        raise_after: 10

alarms:
  engine/low_oil_pressure: {priority: critical, latch: true, action: Stop the engine and check the oil.}
  engine/oil_warning: {priority: critical, action: Stop the engine and check the oil., suppressed_by: [engine/low_oil_pressure]}
  engine/overheating: {priority: critical, action: Slow to idle and check the seacock and the impeller.}
  engine/temperature_warning: {action: Slow down and check the cooling water., suppressed_by: [engine/overheating]}
  engine/no_cooling_water: {priority: critical, action: Stop the engine and check the seacock and the impeller.}
  engine/not_charging: {priority: medium, action: Check the belt. It may drive the water pump too.}
  engine/flat_battery: {priority: medium, action: Charge it.}
  engine/low_fuel: {priority: medium, action: Refuel.}
  engine/water_in_fuel: {priority: medium, action: Drain the separator.}
  source/engine: {priority: medium, action: "Unless the ignition is off, check the engine's gateway and the bus's power."}
