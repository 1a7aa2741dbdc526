"""Those reasons for a field's role that other code asks about.

A reason is shown to the user and stored in snapshots, so its text must not change.
"""

# From the field's name and values.
IDENTIFIER = "an identifier"
TIMESTAMP = "a timestamp"
DATE_OR_TIME = "a date or time"
RUNNING_TOTAL = "a running total"
ONLY_RISES = "a number that only rises"
EMPTY = "next to no values so far"

# From a setting, the format, or the field's place in the event.
SET = "set in `fields`"
NAMED = "named in `fields`"
IGNORED = "listed in `ignore`"
ENTITY = "the entity"
EVENT_TIME = "the event time"
FORMAT_MARK = "a mark of the format"
LABEL = "a part of the series' name"
TIME_PART = "a part of a date or time"
NOT_FROM_VALUES = {SET, NAMED, IGNORED, ENTITY, EVENT_TIME, FORMAT_MARK, LABEL, TIME_PART}
