# A motor's inverter with three half bridges, from eight channels of a 10-bit converter at 10 Hz.
version: 1
rate: 10

channels:
  # The logs hold raw counts, so each range is the converter's.
  Ia: {range: [0, 1023]} # Two of the phase currents.
  Ib: {range: [0, 1023]}
  Vdc: {range: [0, 1023]} # The DC bus.
  Idc: {range: [0, 1023]}
  T1: {range: [0, 1023]} # A thermistor on each half bridge. The count falls as it warms.
  T2: {range: [0, 1023]}
  T3: {range: [0, 1023]}
  Vd: {range: [0, 1023]} # The gate driver's supply.

monitors:
  inverter:
    model: inverter
    window: 6 # Seconds: a little over one cycle of the phase currents, as they are sampled.
    hop: 0.5
    raise_after: 2 # The window is delay enough when a switch has failed.

alarms:
  inverter/bridge1_low_short: {priority: critical, action: Cut the power to the inverter.}
  inverter/bridge2_high_short: {priority: critical, action: Cut the power to the inverter.}
  inverter/bridge3_high_short: {priority: critical, action: Cut the power to the inverter.}
  inverter/bridge2_high_open: {priority: high, action: Stop the motor and test the switch and its driver.}
  inverter/bridge3_low_open: {priority: high, action: Stop the motor and test the switch and its driver.}
  inverter/bridge1_hot: {priority: high, action: Lighten the load and check the cooling.}
  inverter/bridge3_hot: {priority: high, action: Lighten the load and check the cooling.}
  inverter/bridges1and2_hot: {priority: high, action: Lighten the load and check the cooling.}
