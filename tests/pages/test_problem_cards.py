import subprocess

import pytest

from stream_iforest.pages.problems import Invocation, ProblemCard
from tests.support.problems import finding, problem


def words(line):
    """The arguments that a real shell makes of a line."""
    said = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True)
    return said.splitlines()[1:]


def test_a_command_passes_event_text_on_as_text():
    shop = 'it\'s $(echo x) `echo y`; "*"'
    record = problem(1, findings=[finding("-a b", shop=shop, port=80)])
    accept, mute = ProblemCard.of(
        record, invocation=Invocation(["--config=my settings.yaml"])
    ).commands
    assert words(accept.line) == ["accept", record["id"], "--config=my settings.yaml"]
    assert words(mute.line)[2:-1] == ["--field=-a b", f"--about=shop={shop}", "--about=port=80"]


@pytest.mark.parametrize("shop", ["a\nb", "\u202e", "x" * 2000])
def test_a_command_that_cannot_be_shown_as_it_would_run_is_left_out(shop):
    card = ProblemCard.of(problem(1, findings=[finding(shop=shop)]), invocation=Invocation())
    assert [words(command.line)[0] for command in card.commands] == ["accept"]


def test_a_mute_covers_every_finding_and_the_card_counts_the_groups_that_it_does_not_name():
    findings = [finding(shop="a", zone="eu"), finding("fee", shop="b", zone="eu")]
    card = ProblemCard.of(problem(1, findings=findings, groups=40), invocation=Invocation())
    assert words(card.commands[1].line) == ["mute", "--for=1h", "--about=zone=eu"]
    assert (card.affected, card.unnamed) == (["shop=a, zone=eu", "shop=b, zone=eu"], 38)


def test_a_mute_names_no_value_that_is_withheld_or_masked():
    card = ProblemCard.of(
        problem(1, findings=[finding(shop=None, token="***")]), invocation=Invocation()
    )
    assert card.commands[1] == ("Mute ms for an hour", "stream-iforest mute --for=1h --field=ms")
