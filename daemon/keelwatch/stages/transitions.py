"""The life of an alarm after ISA-18.2, as one table. What is not in it cannot happen."""

from typing import Final, Literal

from keelwatch.messages import AlarmState

type Trigger = Literal[
    "begin",  # The condition became true,
    "follow",  # or did so while a known cause was active.
    "end",  # The condition became false,
    "end_latching",  # and its policy is to latch.
    "ack",
    "shelve",
    "release",  # The shelf or the cause ended, and the condition is true,
    "release_idle",  # or it is false.
    "escalate",
    "remind",
]

# fmt: off
TRANSITIONS: Final[dict[tuple[AlarmState, Trigger], tuple[AlarmState, str]]] = {
    # From              On                 To                Published as
    ("normal",          "begin"):         ("unacknowledged", "raised"),
    ("normal",          "follow"):        ("suppressed",     "suppressed"),

    ("unacknowledged",  "ack"):           ("acknowledged",   "acknowledged"),
    ("unacknowledged",  "end"):           ("returned",       "cleared"),
    ("unacknowledged",  "end_latching"):  ("latched",        "latched"),
    ("unacknowledged",  "shelve"):        ("shelved",        "shelved"),
    ("unacknowledged",  "escalate"):      ("unacknowledged", "escalated"),

    ("acknowledged",    "end"):           ("normal",         "cleared"),
    ("acknowledged",    "end_latching"):  ("normal",         "cleared"),
    ("acknowledged",    "shelve"):        ("shelved",        "shelved"),
    ("acknowledged",    "escalate"):      ("unacknowledged", "escalated"),
    ("acknowledged",    "remind"):        ("unacknowledged", "reminded"),

    ("returned",        "begin"):         ("unacknowledged", "raised"),
    ("returned",        "follow"):        ("suppressed",     "suppressed"),
    ("returned",        "ack"):           ("normal",         "acknowledged"),
    ("returned",        "shelve"):        ("shelved",        "shelved"),

    ("latched",         "begin"):         ("unacknowledged", "raised"),
    ("latched",         "follow"):        ("unacknowledged", "raised"),
    ("latched",         "ack"):           ("normal",         "cleared"),

    ("shelved",         "begin"):         ("shelved",        "suppressed"),
    ("shelved",         "follow"):        ("shelved",        "suppressed"),
    ("shelved",         "end"):           ("shelved",        "cleared"),
    ("shelved",         "end_latching"):  ("shelved",        "cleared"),
    ("shelved",         "shelve"):        ("shelved",        "shelved"),
    ("shelved",         "release"):       ("unacknowledged", "unshelved"),
    ("shelved",         "release_idle"):  ("normal",         "unshelved"),
    ("shelved",         "escalate"):      ("unacknowledged", "escalated"),

    ("suppressed",      "end"):           ("normal",         "cleared"),
    ("suppressed",      "end_latching"):  ("normal",         "cleared"),
    ("suppressed",      "release"):       ("unacknowledged", "raised"),
    ("suppressed",      "escalate"):      ("unacknowledged", "escalated"),
}
# fmt: on
