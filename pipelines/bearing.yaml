# A motor's rolling bearing, from two accelerometers at 12 kHz, as on the CWRU test rig.
version: 1
rate: 12000 # The MATLAB files have no times, so this is what spaces their rows.

channels:
  # Impacts are the signal here, so `vibration` learns no limit on spikes.
  DE_time: {kind: vibration, range: [-50, 50]} # At the drive end, where the faults are.
  FE_time: {kind: vibration, range: [-50, 50]} # At the fan end.

monitors:
  bearing:
    model: bearing
    # The healthy recordings were resampled, which shows above 5 kHz and would give them away.
    # A slower grid low-passes all samples alike, in training and in service.
    rate: 9000
    window: 0.2 # Seconds: six turns of the shaft.
    hop: 0.1
    raise_after: 1 # Bearings wear over days, so there is time to be sure.
    clear_after: 5

alarms:
  bearing/inner_race: {priority: high, action: Lighten the load and plan to replace the bearing.}
  bearing/outer_race: {priority: high, action: Lighten the load and plan to replace the bearing.}
  bearing/ball: {priority: medium, action: Check the grease for metal at the next stop.}
