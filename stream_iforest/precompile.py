"""Loading the kernels that some settings need before any event, or compiling them on two cores."""

from functools import partial

from stream_iforest import decode
from stream_iforest.clock import has_lasted
from stream_iforest.detector import Detector
from stream_iforest.fields.discovery import SAMPLE_SIZE
from stream_iforest.jit_warm_up import warm_up
from stream_iforest.kernel.second_core import Step, second_core
from stream_iforest.pipeline import Pipeline
from stream_iforest.settings import Settings
from stream_iforest.settings.features import WindowSettings
from stream_iforest.settings.input import InputSettings

_MADE_UP = partial(Settings, entity="entity", input=InputSettings(time="time"))
_WINDOWS = [WindowSettings("1m", sum="a"), WindowSettings("1m", distinct="kind")]


def load_kernels(settings: Settings, *others: Step) -> None:
    """Load or compile the kernels that these settings will call, and those of `others`."""
    decoding = partial(decode.compile_kernels, settings.input)
    steps: list[Step] = [*_detector_steps(settings), judge_rollups, decoding, *others]
    # The first step is half of the work. The second core takes the others from the end.
    with second_core(steps[:0:-1]):
        for step in steps:
            step()


def _detector_steps(settings: Settings) -> list[Step]:
    windows = _WINDOWS if settings.windows else []
    return [
        partial(_detect, _MADE_UP(forest=settings.forest, windows=windows, series=series))
        for series in ((False, True) if settings.series == "auto" else (settings.series,))
    ]


def _detect(settings: Settings) -> None:
    warm_up(Detector(settings).process)
    has_lasted(0.0, 0)  # only a fault that keeps recurring reaches it


def judge_rollups() -> None:
    """With too few events for a model, whose kernels another process may be compiling."""
    warm_up(Pipeline(_MADE_UP(series=False)).process, SAMPLE_SIZE // 2)
