"""A simulated pump that changes its set point every few seconds, and models trained on it."""

from functools import cache

import numpy as np

from keelwatch.engine.replay import replay
from keelwatch.inference.backends import network_scorer
from keelwatch.messages import Alarm, Verdict
from keelwatch.training.takes import Take
from keelwatch.training.train import Recipe, train
from tests.stages.rig import Log, pipeline

RATE = 10
CHANNELS = ("demand", "speed", "flow", "pressure", "current", "temperature")


def pump(seconds, seed, fault="", start=0, stop=None):
    """`clog` and `cavitation` are taught to the classifier, and `rub` never is."""
    log, rng = Log(seconds, CHANNELS, rate=RATE), np.random.default_rng(seed)
    rows = len(log.times)
    holds = rng.integers(3 * RATE, 9 * RATE, rows)
    demand = np.repeat(rng.uniform(0.7, 1, rows).round(2), holds)[: rows + RATE - 1]
    speed = np.convolve(demand, np.ones(RATE) / RATE, "valid")
    log.values = np.c_[demand[RATE - 1 :], np.outer(speed, (1500, 20, 4, 10)), np.full(rows, 40)]
    during = slice(start, stop)
    if fault == "clog":
        log["flow", during] *= 0.8
        log["pressure", during] *= 1.2
    if fault == "rub":
        log["speed", during] *= 0.8
        log["current", during] *= 1.3
    if fault == "cavitation":
        log["pressure", during] += rng.normal(0, 0.15, len(log["pressure", during]))
    log.values += rng.normal(0, (0, 5, 0.1, 0.02, 0.05, 0.05), log.values.shape)
    return log


def take_of(log, label="normal", name=None, group=None):
    name = name or f"{label}-{log.values[0, 1]:.4f}"
    return Take(name, label, group or name, (log.block(),))


def takes(label, count, seconds, seed=0):
    return [take_of(pump(seconds, [seed, n, len(label)], label), label) for n in range(count)]


def recipe(seed=0, epochs=None, **monitor):
    channels = {name: {"kind": "command"} if name == "demand" else {} for name in CHANNELS}
    settings = pipeline(channels, {"m": {"window": 3, "hop": 0.5} | monitor}, rate=RATE)
    return Recipe(settings, "m", seed=seed, epochs=epochs)


def scorer_of(trained):
    return network_scorer(trained.spec, trained.network)


@cache
def classifier():
    data = takes("normal", 4, 120) + takes("clog", 3, 60) + takes("cavitation", 3, 60)
    return scorer_of(train(recipe(), data))


@cache
def novelty_monitor():
    return scorer_of(train(recipe(), takes("normal", 3, 300)))


class Watch:
    """What a model makes of a log."""

    def __init__(self, scorer, log):
        events = list(replay(recipe().pipeline, {"m": scorer}, [log.block()]))
        self.verdicts = [each for each in events if isinstance(each, Verdict)]
        self.alarms = [each for each in events if isinstance(each, Alarm)]
        self.story = [(alarm.change, alarm.id) for alarm in self.alarms]
        self.raised = {alarm.id for alarm in self.alarms}

    def between(self, start, stop=np.inf):
        return [verdict for verdict in self.verdicts if start <= verdict.elapsed < stop]

    def share(self, label, start=0, stop=np.inf):
        return np.mean([verdict.label == label for verdict in self.between(start, stop)])


def write(log, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = ",".join(("time", *log.channels))
    np.savetxt(path, np.c_[log.seconds, log.values], "%.6g", ",", header=header, comments="")
