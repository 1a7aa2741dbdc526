import time

import pytest
from aiokafka import errors

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.readers.follow import plainly
from stream_iforest.observe.dashboard import board as limits
from stream_iforest.observe.dashboard.board import Board
from stream_iforest.observe.dashboard.view import view
from stream_iforest.pages import render
from stream_iforest.problems.intent import scheduled_mutes
from stream_iforest.settings.loading import from_mapping
from stream_iforest.summaries import Mute
from tests.support.pages import alert, as_messages, opened
from tests.support.problems import finding, problem

LONG = "x" * 500


def board_of(*records, detector="stream-iforest.payments"):
    board = Board(detector)
    board.take(as_messages(records))
    return board


def rows(board, which="open", **filters):
    return [int(card.id, 16) for card in view([board], **filters)[which].shown]


def html(*boards, **filters):
    return render("dashboard.html", title="payments", **view(boards, **filters))


def test_pages_come_first_and_muted_problems_last():
    board = board_of(problem(1), problem(2, muted=True), problem(3, severity="ticket"), problem(4))
    assert rows(board) == [4, 1, 3, 2]
    assert rows(board, problem=problem(3)["id"]) == [4, 1, 2]


def test_a_problem_shows_the_strangest_alerts_of_its_incidents():
    alerts = [alert(n, n % 3, rarity=n) for n in range(12)]
    (card,) = view([board_of(problem(1, incidents=["0-0", "0-1"]), *alerts)])["open"].shown
    assert [example.rarity for example in card.examples] == [10, 9, 7]
    assert card.commands[-1].line == "stream-iforest explain payments:0:10 --index=0"


def test_how_a_problem_stands_never_undoes_its_records():
    board = board_of(problem(1, second=60), problem(2, "closed"))
    for number, second in (1, 90), (1, 30), (2, 90), (3, 90):
        board.refresh(problem(number, second=second, severity="ticket", summary=f"at {second}"))
    [card] = view([board])["open"].shown
    assert (card.summary, card.severity) == ("at 90", "page")


def test_repeated_records_change_nothing():
    life = problem(1), alert(1), problem(1, "closed", second=5)
    board = board_of(*life, *life[:2])
    assert (rows(board), rows(board, "closed"), len(board.latest)) == ([], [1], 1)


def test_the_problem_that_closed_last_is_first_and_a_cut_list_says_so():
    blips = [problem(n, status) for n in range(1, 30) for status in ("open", "closed")]
    board = board_of(problem(0), *blips, problem(0, "closed", second=9000))
    assert rows(board, "closed") == [0, *range(29, 10, -1)]
    assert "These are 20 of 30" in html(board)
    assert len(rows(board, "closed", rows="200")) == 30


def test_detectors_that_share_topics_each_show_their_own():
    records = problem(1, detector="card"), problem(2, detector="shop"), alert(1)
    card, shop = (board_of(*records, detector=name) for name in ("card", "shop"))
    assert (rows(card), rows(shop), card.alerts) == ([1], [2], 0)
    assert "2 open problems" in html(card, shop)
    assert "also hold records of stream-iforest.payments, which" in html(card, shop)


def test_only_mutes_in_force_are_listed():
    board, now = board_of(), time.time()
    windows = [{"from": "2020-01-01", "to": to} for to in ("2021-01-01", "2999-01-01")]
    board.mutes = scheduled_mutes(from_mapping({"mutes": windows}), now)
    board.mutes += [Mute("ended", 0, now - 1), Mute("lasting", 0, now + 60)]
    assert [mute.id for _, mute, _ in view([board])["mutes"].shown] == ["lasting", ""]
    assert "Until 2999-01-01" in html(board)


@pytest.mark.parametrize(
    ("error", "clause"),
    [
        (errors.NodeNotReadyError("(node id -1)."), "Kafka is not ready to answer, as"),
        (errors.NotLeaderForPartitionError("t"), "Kafka is not ready to answer, as"),
        (errors.TopicAuthorizationFailedError("t"), 'about "t": topic authorization failed'),
    ],
)
def test_kafkas_errors_are_said_plainly(error, clause):
    wrapped = ServiceError(str(error))
    wrapped.__cause__ = error
    assert clause in plainly(error) == plainly(wrapped)


def test_a_problem_that_nobody_closes_is_abandoned():
    board = board_of()
    board.add_problem(problem(1), time.time() - 3 * 86_400)
    assert [card.outcome for card in view([board])["closed"].shown] == ["abandoned"]


@pytest.mark.parametrize(("age", "is_green"), [(0, True), (95, False), (None, False)])
def test_a_detector_that_is_behind_does_not_look_calm(age, is_green):
    board = board_of()
    board.trouble, board.scored_until = None, None if age is None else time.time() - age
    page = html(board)
    assert ("No open problems" in page, "may be out of date" in page) == (is_green, not is_green)


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"entity": "m-1"}, {1}),
        ({"entity": " m-17 "}, {2}),
        ({"entity": "M-"}, {1, 2, 4}),
        ({"entity": "m-2"}, set()),
        ({"entity": f"{LONG}a"}, {5}),
        ({"field": "fee"}, {2, 3, 4}),
        ({"field": "fee", "entity": "7"}, {3}),
        ({"field": "none"}, set()),
    ],
)
def test_filters_reach_problems_alerts_and_the_timeline(filters, found):
    entities = "m-1", "m-17", 7, "m-20", f"{LONG}a", f"{LONG}b"
    board = board_of()
    for n, entity in enumerate(entities, start=1):
        field = "fee" if n in (2, 3, 4) else "amount"
        record = problem(n, findings=[finding(field, shop=entity)])
        board.take(as_messages([record, alert(n, field=field, entity=entity)]))
    shown = view([board], **filters)
    assert {card.source["offset"] for card in shown["latest"].shown} == found
    assert set(rows(board, **filters)) == found
    tallest = min(float(p.split(",")[1]) for p in shown["timeline"].layers[0].path.split())
    assert 100 - tallest == pytest.approx(shown["timeline"].y.percent(len(found)), abs=0.1)


def test_what_is_not_a_record_is_counted_and_costs_no_other():
    strange = b"", b"\xff", b"[1]", b'{"a":' * 5000, {"status": 1}, problem(1, findings=[1])
    odd = problem(2, time="noon", findings=[]), alert(3) | {"reasons": [], "time": None}
    board = board_of(*strange, opened(1), alert(2), *odd)
    assert (board.unrecognized, board.alerts, rows(board)) == (6, 2, [2])
    assert "6 records" in html(board)


def test_a_flood_fills_no_more_than_the_limits_and_evicts_nothing_that_is_open(monkeypatch):
    for name in ("PROBLEMS", "INCIDENTS", "IDS", "TIMELINE_COUNTS", "ALERTS"):
        monkeypatch.setattr(limits, f"MAX_{name}", 100)
    flood = [record for n in range(1, 1000) for record in (alert(n), problem(n, "closed"))]
    board = board_of(problem(0, incidents=["0-0"]), alert(0), *flood)
    kept = board.problems, board.incidents, board.latest, board.timeline_counts
    assert [len(each) for each in kept] == [100] * 4
    assert [len(card.examples) for card in view([board])["open"].shown] == [1]
    assert "900 older problems" in html(board)


def test_a_reject_in_a_followed_topic_is_not_shown():
    reject = {"source": alert(1)["source"], "cause": "malformed", "reason": "x", "raw": "aHVudGVy"}
    board = board_of(reject, reject | {"status": "open"})
    assert board.unrecognized == 2
    assert "aHVudGVy" not in html(board)
