"""`fit` and `score` as a user runs them."""

import json
import re

import msgpack
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from scipy import stats

from stream_iforest import Detector, UserError
from stream_iforest.atomic import AtomicFiles
from stream_iforest.cli import group
from stream_iforest.decode import as_events
from stream_iforest.masking import fingerprint
from stream_iforest.offline.frozen import breakdown, spool
from stream_iforest.offline.frozen.outputs import Output
from stream_iforest.offline.frozen.sample import UniformSample
from stream_iforest.settings import Settings

SCORES = ["score", "rarity", "mean_length", "flagged"]
PLANTED = [100, 2500, 4900]


def run(command):
    done = CliRunner().invoke(group, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def write_lines(path, rows):
    path.write_text(
        "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)
    )


@pytest.fixture
def frame(rng, tmp_path, monkeypatch):
    """Also saved as in.parquet, with a model of it."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(rng.normal(size=(5000, 3)).round(6), columns=list("abc"))
    frame["shop"] = rng.choice(["north", "south", "west"], len(frame))
    frame.loc[PLANTED, ["a", "b", "shop"]] = 14.0, -14.0, "west"
    frame["id"], frame["label"] = frame.index + 10**17, frame.index.isin(PLANTED).astype(int)
    frame.to_parquet("in.parquet")
    run("fit in.parquet --model model --label label")
    return frame


@pytest.mark.parametrize("kind", ["robust", "classic", "sciforest"])
def test_ids_and_labels_stay_out_of_the_model_and_in_the_output(frame, kind):
    run(f"fit in.parquet --model model --label label --set forest.kind={kind}")
    run("score in.parquet --model model --out out.parquet")
    scored, detector = pd.read_parquet("out.parquet"), Detector.load("model")
    assert set(detector.paths) == {"a", "b", "c", "shop"}
    assert list(scored) == ["offset", "id", "label", *SCORES]
    pd.testing.assert_frame_equal(scored[["id", "label"]], frame[["id", "label"]])
    assert scored.mean_length[PLANTED].max() <= scored.mean_length.quantile(0.005)
    for name in SCORES:
        np.testing.assert_array_equal(scored[name], getattr(detector.score(frame), name))


def test_every_format_and_a_folder_give_the_same_model_and_output(frame, tmp_path):
    frame.to_csv("in.csv.gz", index=False)
    write_lines(tmp_path / "in.jsonl", frame.to_dict("records"))
    (tmp_path / "in.mpk").write_bytes(b"".join(map(msgpack.packb, frame.to_dict("records"))))
    (tmp_path / "parts").mkdir()
    frame[:2000].to_parquet("parts/0.parquet")
    frame[2000:3000].to_csv("parts/1.csv", index=False)
    write_lines(tmp_path / "parts/2.jsonl", frame[3000:].to_dict("records"))
    run("score in.parquet --model model --out expected.parquet")
    for source in "in.csv.gz", "in.jsonl", "in.mpk", "parts", (tmp_path / "parts").as_uri():
        run(f"fit {source} --model other --label label")
        run(f"score {source} --model other --out {(tmp_path / 'out.parquet').as_uri()}?use_mmap")
        assert pq.read_table("out.parquet") == pq.read_table("expected.parquet"), source


def test_every_output_format_holds_the_same_rows(frame):
    for name in "out.parquet", "out.csv", "out.jsonl":
        run(f"score in.parquet --model model --out {name} --keep-all")
    expected = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(expected[frame.columns], frame)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected)
    pd.testing.assert_frame_equal(pd.read_json("out.jsonl", lines=True), expected)


def test_a_model_starts_a_stream_with_no_warm_up(frame):
    result = Detector.load("model").process(
        [{"a": 0, "b": 0, "c": c, "shop": "west"} for c in (0, 50)]
    )
    assert result.flagged.tolist() == [False, True]


def test_columns_may_appear_late_or_change_type(frame, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/0.csv").write_text("a,ref,size,zip,score\n1,5,2,01234,9\n1,6,,99999,9\n")
    write_lines(
        tmp_path / "parts/1.jsonl", [{"a": 1, "ref": "x7", "size": 2.5, "tag": {"k": True}}]
    )
    run("score parts --model model --out out.parquet")
    scored = pq.read_table("out.parquet").to_pydict()
    assert scored["ref"] == ["5", "6", "x7"]
    assert scored["size"] == [2.0, None, 2.5]
    assert scored["zip"] == ["01234", "99999", None]
    assert scored["tag.k"] == [None, None, True]
    assert scored["input_score"] == [9, 9, None]


def test_a_column_of_numbers_with_na_stays_numbers_and_text_keeps_its_na(frame):
    some = frame[:3].assign(delay=["37", "NA", "-6"], country=["DE", "NA", "US"], void="n/a")
    some.to_csv("in.csv", index=False)
    run("score in.csv --model model --out out.parquet")
    assert pq.read_table("out.parquet", columns=["delay", "country", "void"]).to_pydict() == {
        "delay": [37, None, -6],
        "country": ["DE", "NA", "US"],
        "void": [None] * 3,
    }


def test_typed_columns_pass_through_parquet_unchanged(frame):
    at = pa.array([10**18 + 1], pa.timestamp("ns", "UTC"))
    pq.write_table(
        pa.table({"a": [0.0], "at": at, "u": pa.array([2**64 - 1], pa.uint64())}), "t.parquet"
    )
    run("score t.parquet --model model --out out.parquet")
    assert pq.read_table("out.parquet", columns=["at", "u"]) == pq.read_table("t.parquet").drop(
        ["a"]
    )
    run("score t.parquet --model model --out out.jsonl")
    assert pd.read_json("out.jsonl", lines=True, dtype=False)["at"][0].endswith(".000000001Z")


def test_categories_and_entities_of_parquet_pass_through(frame):
    frame.assign(shop=frame.shop.astype("category"), day=pd.Timestamp(0).date()).to_parquet(
        "t.parquet"
    )
    run("fit t.parquet --model model --label label --set entity=shop")
    for name in "out.csv", "out.jsonl", "out.parquet":
        run(f"score t.parquet --model model --out {name} --report page.html --by day --cutoff 0")
    assert pd.read_parquet("out.parquet").shop.tolist() == frame.shop.tolist()


def test_a_bad_record_is_counted_and_leaves_a_gap_in_the_offsets(frame, tmp_path):
    write_lines(tmp_path / "in.jsonl", [{"a": 1}, '{"a":', {"a": 2}])
    assert re.search(r"Rejected +1; .*offset 1", run("score in.jsonl --model model --out out.csv"))
    assert pd.read_csv("out.csv").offset.tolist() == [0, 2]


def test_users_text_stays_text_in_a_spreadsheet_and_in_the_report(frame, tmp_path):
    write_lines(tmp_path / "in.jsonl", [{"a": 1, "=n": -1, "note": "=1+<b>2</b>"}])
    run("score in.jsonl --model model --out out.csv --report page.html --label note")
    assert pd.read_csv("out.csv").loc[0, ["'=n", "note"]].tolist() == [-1, "'=1+<b>2</b>"]
    page = (tmp_path / "page.html").read_text()
    assert "<b>2" not in page
    assert "=1+&lt;b&gt;2" in page


def test_the_report_hashes_credentials_unless_they_are_included(frame, tmp_path):
    secrets = {"password": "hunter2", "headers": {"Authorization": "Basic hunter3"}, "cvv": 98765}
    others = {"url": "/pay?token=hunter4", "token": 4321, "auth": True}
    write_lines(tmp_path / "in.jsonl", [{"a": 1} | secrets | others, {"a": 1, "password": "x"}])
    by = " ".join(f"--by {path}" for path in ("headers.Authorization", "cvv", *others))
    score = f"score in.jsonl --model model --out out.csv --report page.html --label password {by}"
    printed, page = run(score), (tmp_path / "page.html").read_text()
    assert not re.search("hunter|>98765<", printed + page)
    for cell in fingerprint("hunter2"), fingerprint("x"), "(missing)", "4321", "true":
        assert f"<td>{cell}</td>" in page
    assert "/pay?token=***" in page
    assert pd.read_csv("out.csv").password.tolist() == ["hunter2", "x"]

    run("fit in.parquet --model model --label label --set alerts.include=[password]")
    run(score)
    assert set(re.findall(r"hunter\d", (tmp_path / "page.html").read_text())) == {"hunter2"}


@pytest.mark.parametrize("cutoff", [None, 10.5])
def test_the_report_counts_the_rows_below_the_cut_off(frame, tmp_path, monkeypatch, cutoff):
    monkeypatch.setattr(breakdown, "MAX_VALUES", 10)
    run("fit in.parquet --model model --label label --set forest.kind=classic")
    options = "--label label --by shop --by id" + (f" --cutoff {cutoff}" if cutoff else "")
    run(f"score in.parquet --model model --out out.parquet --report page.html {options}")
    page, scored = (tmp_path / "page.html").read_text(), pd.read_parquet("out.parquet")
    shown = float(re.search(r"Cut-off</dt><dd>([\d.]+)", page)[1])
    below = scored.mean_length < shown
    if cutoff:
        assert shown == cutoff
    else:
        assert (scored.mean_length < shown - 0.01).sum() < len(scored) / 100 <= below.sum()
    flagged = scored.flagged
    listed = [*flagged[flagged].index, *below[below & ~flagged].index][:10]
    groups = [*below.groupby(scored.shop), *below.groupby(scored.label)]
    for value, rows in [*groups, *below[listed].groupby(scored.id[listed])]:
        cells = value, flagged[rows.index].sum(), f"{rows.sum():,}", f"{len(rows):,}"
        assert "".join(f"<td>{cell}</td>" for cell in cells) in page
    assert "Not shown: at least 1 value in 4,990 rows" in page
    assert f"and {below.drop(listed).sum():,} below the cut-off" in page
    assert page.count("<svg") == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("score in.parquet --model model --out in.parquet", "among the input"),
        ("fit in.parquet --model in.parquet", "among the input"),
        ("fit in.parquet --model model --label labl", 'in no event; did you mean "label"'),
        ("score in.parquet --model model --out file://$PWD/in.parquet", "among the input"),
        ("score in.parquet --model model --out out.csv --report out.csv", "both name"),
        ("score in.parquet --model model --out out.csv --report dangling", "cannot write"),
        ("score nested.jsonl --model model --out out.csv --report r --by n", "holds other fields"),
        ("score huge --model model --out out.csv --report r", '"n" has several types'),
        ("score huge --model model --out file://$PWD/out.csv", '"n" has several types'),
        ("fit empty.csv --model m", "at least 2 events"),
        ("score empty.csv --model model --out out.csv", "no row"),
        ("score other.csv --model model --out out.csv", "none of the model's fields"),
        ("score in.parquet --model other.csv --out out.csv", "other.csv"),
        ("score in.parquet --model model --out out.xlsx", "must end in"),
        ("score in.parquet --model model --out nowhere://a/out.csv", "cannot write"),
        ("score in.parquet --model model --out no/out.csv", "no folder"),
        ("score in.parquet --model model --out out.csv --by shop", "add --report"),
        ("score in.parquet --model model --out out.csv --report r --by shp", 'mean "shop"'),
        ("score in.parquet --model model --out out.csv --report r --label a", "fit it again"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(frame, tmp_path, command, cause):
    (tmp_path / "empty.csv").write_text("a,b\n")
    (tmp_path / "other.csv").write_text("x,y\n1,2\n")
    write_lines(tmp_path / "nested.jsonl", [{"a": 1, "n": {"k": 1}}])
    (tmp_path / "dangling").symlink_to("no/such/folder")
    (tmp_path / "huge").mkdir()  # no integer type holds both
    for part, n in enumerate([pa.array([-1]), pa.array([2**64 - 1], pa.uint64())]):
        pq.write_table(pa.table({"a": [0.0], "n": n}), f"huge/{part}.parquet")
    for name in "out.csv", "r":
        (tmp_path / name).write_text("of an earlier run")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()}

    before = contents()
    with pytest.raises(UserError, match=cause):
        run(command.replace("$PWD", str(tmp_path)))
    assert contents() == before


def test_an_object_is_uploaded_only_once_it_is_whole():
    output, table = Output("mock:///out.parquet"), pa.table({"n": [1, 2]})

    def failing():
        yield table
        raise pa.ArrowInvalid("a late failure")

    output.write(AtomicFiles(), table.schema, [table, table])
    with pytest.raises(UserError, match="a late failure"):
        output.write(AtomicFiles(), table.schema, failing())
    assert pq.read_table("out.parquet", filesystem=output._store)["n"].to_pylist() == [1, 2, 1, 2]


@pytest.mark.parametrize("form", [lambda batch: batch, pa.RecordBatch.to_pylist])
def test_the_sample_is_uniform_and_in_order(form):
    settings = Settings()
    sample = UniformSample(1000, settings)
    for part in np.split(np.arange(50_000), [10, 700, *range(1000, 50_000, 1000)]):
        sample.offer(as_events(form(pa.record_batch({"n": part})), settings.input))
    found = as_events(sample.events(), settings.input).cells(("n",)).values[:, 0]
    assert len(found) == 1000
    assert (np.diff(found) > 0).all()
    assert stats.kstest(found, stats.uniform(0, 50_000).cdf).pvalue > 0.001


def test_keys_that_keep_changing_do_not_become_columns(rng, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    rows = [{"id": f"r{i}", "x": x, "by": {f"u{i}": 1}} for i, x in enumerate(rng.random(5000))]
    write_lines(tmp_path / "in.jsonl", rows)
    run("fit in.jsonl --model model")
    output = run("score in.jsonl --model model --out out.parquet")
    assert pq.read_schema("out.parquet").names == ["offset", "id", *SCORES]
    assert "'by.*' keep changing" in output + caplog.text
    with pytest.raises(UserError, match="too many different fields"):
        run("score in.jsonl --model model --out out.parquet --keep by")

    (tmp_path / "parts").mkdir()
    for part in range(3):
        write_lines(tmp_path / f"parts/{part}.jsonl", rows[10 * part :][:10])
    run("score parts --model model --out out.parquet --keep by")
    assert len(pq.read_schema("out.parquet")) == 36
    monkeypatch.setattr(spool, "MOST_LATE_COLUMNS", 15)
    with pytest.raises(UserError, match=r"such as 'by\.u25'"):
        run("score parts --model model --out out.parquet --keep by")
