"""The four sample checks that ioos_qc has too: range, spike, rate of change and flat line."""

import msgspec
import numpy as np

from benchmarks.diagnosis.common import header, row
from benchmarks.speed.common import ask_peer, cpu_seconds
from keelwatch.config.pipeline import Pipeline
from keelwatch.messages import SECOND
from keelwatch.stages.checks.samples import SAMPLE_CHECKS, Memory, Samples, flag_samples
from keelwatch.stages.plan import Plan

LIMITS = {"low": -50, "high": 50, "spike": 4, "change": 6, "stuck": 10}
CHANNELS, BLOCK = 16, 1024


def made_up(rows: int) -> np.ndarray:
    """Noise with a spike, a jump and a flat line in each channel, and one value out of range."""
    values = np.random.default_rng(0).normal(0, 0.3, (CHANNELS, rows))
    values[:, rows // 5] += 5
    values[:, rows // 3 :] += 8
    values[:, rows // 2 : rows // 2 + 30] = 8
    values[0, -1] = 99
    return values


def plan_for(limits: dict[str, int]) -> Plan:
    channel = {"range": (limits["low"], limits["high"]), "spike": limits["spike"]}
    channel |= {"max_change": limits["change"], "stuck_after": limits["stuck"] - 0.5}
    channels = {f"c{number}": channel for number in range(CHANNELS)}
    pipeline = {"rate": 1, "channels": channels, "monitors": {"m": {"window": 10, "hop": 1}}}
    return Plan(msgspec.convert(pipeline, Pipeline), "m", None)


def streamed(values: np.ndarray, plan: Plan) -> np.ndarray:
    times, columns = np.arange(values.shape[1]) * SECOND, np.arange(CHANNELS)
    memory, flags = Memory.empty(CHANNELS), []
    for part in (slice(start, start + BLOCK) for start in range(0, len(times), BLOCK)):
        samples = Samples(times[part], values[:, part], memory, plan, columns)
        memory = samples.memory
        flags.append(flag_samples(samples, plan, columns))
    return np.concatenate(flags, axis=1)


def assert_agree(flags: np.ndarray, theirs: dict[str, list]) -> None:
    """A spike is flagged a sample later here, and a sample out of range gets no other flag."""
    for name, check in SAMPLE_CHECKS.items():
        ours = np.argwhere(flags & check.flag) - [0, name == "spike"]
        discarded = [0, flags.shape[1] - 1] if name != "out_of_range" else None
        assert ours.tolist() == [each for each in theirs[name] if each != discarded] != [], name


def main() -> None:
    header("Values", "Keelwatch, millions a second", "ioos_qc", "Ratio")
    for rows in (1_000, 100_000):
        values, plan = made_up(rows), plan_for(LIMITS)
        seconds, flags = cpu_seconds(lambda: streamed(values, plan), 10)  # noqa: B023
        peer = ask_peer("ioos_qc", values=values, **LIMITS)
        assert_agree(flags, peer["flagged"])
        rates = (f"{values.size / each / 1e6:.1f}" for each in (seconds, peer["seconds"]))
        row(f"{CHANNELS} x {rows:,}", *rates, f"{peer['seconds'] / seconds:.0f}")


if __name__ == "__main__":
    main()
