from benchmarks.service import rig
from keelwatch import Publisher
from keelwatch.config.load import load_pipeline
from keelwatch.sources.logs import read_log

LOGS = {
    "haizhe": "haizhe/PropellerDamage_bad/PropellerDamage_bad_0.csv",
    "bearing": "cwru/fault_12k/209_0.mat",
}


def test_one_service_diagnoses_telemetry_at_20_hz_and_vibration_at_12_khz(data, tmp_path):
    with rig.serving("auv-and-bearing", tmp_path):
        for name, path in LOGS.items():
            with Publisher(name, state_dir=tmp_path, live=False) as publisher:
                for block in read_log(data / path, load_pipeline(name)):
                    publisher.publish(block, wait=True)
        rig.wait_for(tmp_path, "vehicle/PropellerDamage_bad")
        assert rig.wait_for(tmp_path, "bearing/inner_race").severity > 0.014
        assert not rig.alarms_in(rig.journal(tmp_path), "system/inference")
