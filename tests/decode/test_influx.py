"""Influx line protocol."""

import re

import pytest

from stream_iforest.decode import Decoder
from stream_iforest.decode.columns import read_only
from stream_iforest.decode.expanded import decode_expanded
from stream_iforest.decode.telemetry import plain_lines
from stream_iforest.decode.telemetry.influx import points
from tests.support.decoding import decode, everything, input_settings, messages, places
from tests.support.fuzzing import FUZZ_ROUNDS, assert_damage_is_contained, mutated

LINE = rb'disk\ io,path=C:\x,host=web\,1 n=-3i,u=18446744073709551615u,x=1e3,up=T,s="a \"b\", c=" 1800000000000000000'  # noqa: E501


def test_a_line_with_every_type():
    events = decode([LINE], format="influx")
    assert everything(events) == [
        {
            "measurement": "disk io",
            "path": "C:\\x",
            "host": "web,1",
            "$series": "disk io,host=web,1,path=C:\\x",
            "n": -3,
            "u": 2**64 - 1,
            "x": 1000.0,
            "up": True,
            "s": 'a "b", c=',
            "$time": 1_800_000_000 * 10**9,
        }
    ]
    assert events.times.tolist() == [1.8e9]


def test_a_bad_line_costs_only_itself_and_a_missing_time_is_the_records():
    events = decode(
        ["# note\r\na v=1 1800000000000\r\n\r\na v=\r\na,v=x v=2", "#"], format="influx"
    )
    assert (places(events), events.times.tolist()) == ([(0, 0), (0, 2)], [1.8e9, 0.5])
    assert [(each.part, each.cause, each.raw) for each in events.refusals] == [
        (1, "malformed", b"a v=\r")
    ]
    assert (everything(events)[1]["fields.v"], events.skipped) == (2, 1)


@pytest.mark.parametrize(
    "line",
    ["a", "a 1", "a v", "a =1", "a v=x", "a v=1.5i", "a,t v=1", "a,t= v=1", ",t=1 v=1", "a v=1,",
     "a v=1 x", "a v=1 1 2", 'a v="x', 'a v="x"y', "a v=1=2", '{"a": 1}'],
)  # fmt: skip
def test_what_is_malformed(line):
    events = decode([line], format="influx")
    assert (len(events), [each.cause for each in events.refusals]) == (0, ["malformed"])


def test_random_points_come_back(rng):
    def text(letters):
        return "x" + "".join(rng.choice(list(letters), rng.integers(5))) + "y"

    def escaped(name, marks=r"[,= \\]"):
        return re.sub(marks, lambda found: f"\\{found[0]}", name)

    def written(value):
        if isinstance(value, str):
            return '"' + escaped(value, r'["\\]') + '"'
        return f"{value}i" if type(value) is int else repr(value)

    lines, expected = [], []
    for letters in rng.choice(["abé", 'a,= \\"é#'], 1000):
        values = [rng.normal() * 1e9, int(rng.integers(-(2**62), 2**62)), True, text(letters)]
        name, tags = text(letters), {f"t{text(letters)}": text(letters) for _ in range(2)}
        fields = {f"f{text(letters)}": values[kind] for kind in rng.integers(0, 4, 3)}
        head = "".join(f",{escaped(key)}={escaped(value)}" for key, value in tags.items())
        body = ",".join(f"{escaped(key)}={written(value)}" for key, value in fields.items())
        lines.append(f"{escaped(name)}{head} {body} 7")
        series = name + "".join(f",{key}={value}" for key, value in sorted(tags.items()))
        expected.append({"measurement": name, "$series": series, "$time": 7} | tags | fields)
    assert everything(decode(["\n".join(lines)], format="influx")) == expected


def test_the_kernel_equals_the_plain_parser(rng):
    samples = [
        b"cpu,a=1,ab=x v=1.5,w=-2i,x=30,y=true,z=1.0e-3,u=7u 18",
        b"memory_of_host a=1\nmemory_of_host,a=b b=0i -5\n",
    ]
    sent = messages([*samples, None, *mutated(rng, samples, FUZZ_ROUNDS)])
    plain = plain_lines.as_json(read_only(sent.buffer), sent.values).is_plain
    assert (plain[:2].all(), plain.mean() > 0.04) == (True, True)
    settings = input_settings(format="influx")
    ours, theirs = (
        Decoder(settings).decode(sent),
        decode_expanded(points, sent, settings, (), "$time"),
    )
    assert repr(everything(ours)) == repr(everything(theirs))
    assert (places(ours), ours.refusals, ours.skipped) == (
        places(theirs),
        theirs.refusals,
        theirs.skipped,
    )
    assert ours.times.tolist() == theirs.times.tolist()


def test_damage_is_contained(rng):
    good = b"cpu,host=a idle=1.5,n=2i 1800000000"
    damaged = list(mutated(rng, [LINE, good, good + b"\n" + LINE], FUZZ_ROUNDS // 4))
    assert_damage_is_contained(Decoder(input_settings(format="influx")), good, damaged, ("idle",))
