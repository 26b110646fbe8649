import copy
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from localizer.grid import SnippetGrid
from localizer.metrics.spans import match_points, match_segments
from localizer.segments import Proposals
from localizer.timeline import model as timeline_model
from localizer.timeline.crops import GUESSED, CropDrawer, Lesson
from localizer.timeline.decoding import DECODINGS, decode
from localizer.timeline.fitting import Fitting
from localizer.timeline.folds import MEMBERS, assign_folds
from localizer.timeline.fusion import Opinion
from localizer.timeline.grammar import grammar_of
from localizer.timeline.inputs import Source, on_steps
from localizer.timeline.merging import without_conflicts
from localizer.timeline.model import Timeline
from localizer.timeline.network import mirror
from localizer.timeline.scheme import VideoLabels, scheme_for
from localizer.timeline.targets import targets_of
from localizer.timeline.teaching import guessed_lesson

STEP = 0.1
GRID = SnippetGrid(10, 1, 1)
CPU = torch.device("cpu")


def labels(rows, seconds=20.0, **more):
    rows = np.array(rows, float).reshape(-1, 3)
    segments = Proposals(rows[:, :2], np.ones(len(rows)), rows[:, 2].astype(int))
    return VideoLabels(segments, seconds, **more)


def decoded(opinion, videos, scheme, seconds):
    grammars = [grammar_of(videos, scheme, track) for track in range(len(scheme.tracks))]
    return decode(opinion, scheme, grammars, DECODINGS[0], seconds)


def perfect_opinion(video, scheme):
    targets = targets_of(video, scheme, scheme.num_steps(video.duration_seconds))
    within = (targets.classes + 1e-3) / (targets.presence[:, scheme.track_of] + 2e-3)
    presence, boundary = (logit(own.clip(0.01, 0.99)) for own in targets[1:3])
    return Opinion(np.log(within), presence, boundary)


def test_classes_share_a_track_unless_they_overlap():
    # 0 and 1 take turns, with a slip of the hand. 2 happens during both, and 3 is a point.
    video = labels([[0, 5.1, 0], [5, 10, 1], [10, 15, 0], [3, 7, 2], [4, 4, 3]])
    scheme = scheme_for([video], 4, STEP)
    tracks = [(track.classes, track.has_points) for track in scheme.tracks]
    assert tracks == [([0, 1], False), ([2], False), ([3], True)]


def test_a_rare_class_of_short_actions_sets_the_step():
    long = [[20 * n, 20 * n + 16, 0] for n in range(30)]
    assert scheme_for([labels(long, 600)], 1, STEP).step_seconds == pytest.approx(3.2)
    assert scheme_for([labels([*long, [17, 17.2, 1]], 600)], 2, STEP).step_seconds == STEP


@given(st.integers(0, 10_000))
def test_a_perfect_opinion_gives_the_labels_back_with_their_repeats(seed):
    rng = np.random.default_rng(seed)
    ends = (rng.integers(8, 20, 14) * STEP).cumsum()
    rows = np.stack([ends[:-1], ends[1:], [0, 1, *rng.integers(-1, 2, 11)]], axis=1)
    rows = rows[rows[:, 2] >= 0]
    video = labels([*rows, *([time, time, 2] for time in ends[::3] + 0.03)], ends[-1] + 1)
    scheme = scheme_for([video], 3, STEP).model_copy(update={"step_seconds": STEP})
    found = decoded(perfect_opinion(video, scheme), [video], scheme, video.duration_seconds)
    assert found.classes.tolist() == video.segments.classes.tolist()
    assert found.segments == pytest.approx(video.segments.segments, abs=0.06)


@given(st.integers(0, 10_000), st.integers(1, 300))
def test_whatever_the_opinion_classes_that_exclude_each_other_never_overlap(seed, steps):
    # 1 overlaps 0 and so has its own track, but it never meets 2.
    rows = [[4 * n + a, 4 * n + b, c] for n in range(40) for a, b, c in [(0, 2, 0), (1, 2, 1)]]
    video = labels(rows + [[4 * n + 2, 4 * n + 3.5, 2] for n in range(40)], 160)
    scheme = scheme_for([video], 3, STEP)
    assert scheme.exclusions == [(1, 2)]
    rng, seconds = np.random.default_rng(seed), (steps - 0.5) * scheme.step_seconds
    opinion = Opinion(-rng.random((steps, 3)), *rng.normal(0, 3, (2, steps, 2)))
    found = decoded(opinion, [video], scheme, seconds)
    assert ((found.segments >= 0) & (found.segments <= seconds)).all()
    for pair in [(0, 2), (1, 2)]:
        starts, ends = np.sort(found.segments[np.isin(found.classes, pair)], axis=0).T
        assert (starts[1:] >= ends[:-1] - 1e-9).all()


@given(st.integers(0, 10_000))
def test_a_worse_hit_gives_way_only_on_its_own_track(seed):
    scheme = scheme_for([labels([[0, 5, 0], [5, 10, 1], [3, 7, 2]])], 3, STEP)
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 30, 20)
    segments = np.stack([starts, starts + rng.uniform(0.5, 6, 20)], axis=1)
    given = Proposals(segments, np.arange(20.0), rng.integers(3, size=20))
    kept = without_conflicts(given, scheme)
    whole = segments[kept.scores.astype(int)]
    assert (np.diff(kept.segments) >= np.diff(whole) / 2).all()
    assert (kept.segments == kept.segments.clip(whole[:, :1], whole[:, 1:])).all()
    for track in scheme.tracks:
        own, before = (hits[np.isin(hits.classes, track.classes)] for hits in (kept, given))
        assert own.segments[:1].tolist() == before.segments[-1:].tolist()
        starts, ends = own.segments[own.segments[:, 0].argsort()].T
        assert (starts[1:] >= ends[:-1]).all()


def test_an_action_far_longer_than_any_label_stays_one():
    video = labels([[2 * n, 2 * n + 1, n % 2] for n in range(10)])
    scheme = scheme_for([video], 2, STEP)
    long = labels([[10, 400, 1]], 420)
    found = decoded(perfect_opinion(long, scheme), [video], scheme, 420)
    assert found.segments == pytest.approx(long.segments.segments)


def test_unknown_time_and_a_members_own_fold_teach_nothing():
    video = labels([[1, 3, 0], [12, 13, 0]], unknown=np.array([[5, 12], [13, 20]]))
    scheme = scheme_for([video], 1, STEP).model_copy(update={"step_seconds": STEP})
    targets = targets_of(video, scheme, 200)
    assert np.flatnonzero(targets.weights).tolist() == [*range(50), *range(120, 130)]

    (folds,) = assign_folds([targets], 0)
    # A feature that is far larger than the noise tells from which step a crop's row is.
    inputs = np.repeat(10.0 * np.arange(200)[:, None], 40, axis=1).astype(np.float16)
    torch.manual_seed(0)
    lesson = Lesson([targets] * MEMBERS, folds)
    crops = CropDrawer([inputs], [lesson], Source(GRID, "layout"), scheme, MEMBERS, CPU).draw()
    steps = (crops.features.amax(dim=3) * 0.7 / 10).round().long().numpy()
    for member in range(MEMBERS):
        taught = steps[member][crops.targets[3][member, ..., 0] > 0]
        assert len(taught)
        assert targets.weights[taught].all()
        assert (folds[taught] != member).all()


def test_each_member_draws_its_own_targets():
    videos = [labels([[0, 20, member]]) for member in range(MEMBERS)]
    scheme = scheme_for(videos, MEMBERS, STEP).model_copy(update={"step_seconds": STEP})
    lesson = Lesson([targets_of(video, scheme, 200) for video in videos], np.full(200, GUESSED))
    inputs = np.zeros((200, 4), np.float16)
    crops = CropDrawer([inputs], [lesson], Source(GRID, "layout"), scheme, MEMBERS, CPU).draw()
    assert crops.targets[0].mean(dim=(1, 2)).numpy() == pytest.approx(np.eye(MEMBERS), abs=1e-4)


def test_a_rare_class_is_spread_over_the_folds():
    videos = [labels([[1, 3, 0]] + [[5, 6, 1]] * (n < 2)) for n in range(12)]
    scheme = scheme_for(videos, 2, STEP)
    for seed in range(5):
        folds = [own[0] for own in assign_folds([targets_of(v, scheme, 50) for v in videos], seed)]
        assert folds[0] != folds[1]
        assert np.bincount(folds).tolist() == [3] * MEMBERS


@pytest.mark.parametrize("grid", [GRID, SnippetGrid(30, 16, 4), SnippetGrid(30, 30, 30)])
def test_streams_of_any_grid_agree_on_the_time(grid):
    scheme = scheme_for([labels([[0, 1, 0]])], 1, STEP)
    times = grid.to_seconds(np.arange(grid.num_snippets(round(20 * grid.fps))))
    found = on_steps(times[:, None].astype(np.float32), grid, scheme, 100)[:, 0]
    assert found[4:-4] == pytest.approx(scheme.centres(100)[4:-4], abs=0.02)


def test_a_mirror_turns_motion_to_the_right_at_the_left_into_the_opposite():
    flow, expected = torch.zeros(2, 4, 2, 3)
    flow[0, 1, 0] = expected[1, 1, 2] = 1
    flow[2, 0, 0] = expected[2, 0, 2] = 2
    assert torch.equal(mirror(flow.flatten(), (4, 2, 3)), expected.flatten())


def footage(seed):
    """Things move left or right in strokes, back to back. A light flashes now and then."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(8, 14, 16).cumsum()
    motion, rows = 0.2 * rng.random((ends[-1], 4, 2, 2)), []
    for start, end in pairwise(ends):
        side = rng.integers(3)
        if side < 2:
            motion[start:end, side] += np.linspace(2, 0.7, end - start)[:, None, None]
            rows.append([start * STEP, end * STEP, side])
    light = 0.1 * rng.normal(size=(ends[-1], 4))
    for step in rng.choice(np.arange(5, ends[-1] - 5, 10), 4, replace=False):
        light[step, 0] += 2
        rows.append([(step + 0.5) * STEP, (step + 0.5) * STEP, 2])
    streams = {"light": light, "motion": motion.reshape(-1, 16), "noise": rng.random(light.shape)}
    return labels(rows, ends[-1] * STEP), {n: own.astype(np.float16) for n, own in streams.items()}


SOURCES = {
    "light": Source(GRID),
    "motion": Source(GRID, "motion", (4, 2, 2)),
    "noise": Source(GRID, "layout"),
}


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def timeline(request):
    videos, streams = zip(*map(footage, range(8)), strict=True)
    scheme = scheme_for(videos, 3, STEP)
    fitting = Fitting(scheme, videos, SOURCES, lambda name: [own[name] for own in streams], 70)
    return fitting.run(torch.device(request.param))


def test_it_learns_sides_repeats_and_points_and_ignores_a_useless_stream(timeline):
    found, true, right = np.zeros((3, 3))
    for video, streams in map(footage, range(100, 104)):
        seconds = video.duration_seconds
        events = timeline.events(timeline.opinion(streams, seconds), seconds)
        events = events[events.scores > timeline.fitted.cutoff]
        for own in range(3):
            mine, truth = events.segments[events.classes == own], video.of_classes([own]).segments
            pairs = (
                match_points(mine[:, 0], truth[:, 0]) if own == 2 else match_segments(mine, truth)
            )
            found[own], true[own] = found[own] + len(mine), true[own] + len(truth)
            right[own] += len(pairs)
    assert (2 * right / (found + true) > 0.9).all()
    weights = timeline.fitted.presence.weights
    assert weights["noise near"] + weights["noise far"] < 0.2 * sum(weights.values())
    held_out = timeline.fitted.held_out
    assert np.mean(held_out.scores) == pytest.approx(np.mean(held_out.is_right), abs=0.1)


def test_a_member_is_taught_only_by_the_member_that_left_out_the_same_labels(timeline):
    video, streams = footage(100)
    changed = copy.deepcopy(timeline)
    for reader in changed.readers.values():
        reader.network.embedding.weight.data[0] *= -1
    arguments = [None] * MEMBERS, streams, video.duration_seconds, np.array([[0, 5.0]])
    before, after = (guessed_lesson(own, *arguments).targets for own in (timeline, changed))
    is_same = [np.allclose(a.classes, b.classes) for a, b in zip(before, after, strict=True)]
    assert is_same == [False, True, True, True]
    # Only the first five seconds are familiar.
    assert before[0].weights[:50].mean() > 0.5
    assert not before[0].weights[50:].any()


def test_a_long_video_in_pieces_and_a_restored_timeline_give_the_same(timeline, monkeypatch):
    video, streams = footage(100)
    expected = timeline.opinion(streams, video.duration_seconds)
    is_on_a_gpu = next(timeline.readers["light"].network.parameters()).is_cuda
    monkeypatch.setattr(timeline_model, "_STEPS_AT_ONCE", 37)
    restored = Timeline.of(timeline.fitted, SOURCES, timeline.arrays(), None)
    for own, other in zip(restored.opinion(streams, video.duration_seconds), expected, strict=True):
        assert own == pytest.approx(other, abs=0.02 if is_on_a_gpu else 1e-4)


def test_classes_that_overlap_are_learned_on_their_own_tracks():
    def video(seed):
        first = np.random.default_rng(seed).integers(5, 25)
        rows = [[first, first + 30, 0], [first + 10, first + 20, 1], [first + 40, first + 50, 1]]
        features = np.random.default_rng(seed).normal(0, 0.1, (90, 4)).astype(np.float16)
        for start, end, own in rows:
            features[start:end, own] += 1
        return labels(np.array(rows) * [STEP, STEP, 1], 9), features

    videos, features = zip(*map(video, range(5)), strict=True)
    scheme = scheme_for(videos[:4], 2, STEP)
    timeline = Fitting(scheme, videos[:4], {"main": Source(GRID)}, lambda _: features[:4], 80)
    timeline = timeline.run(CPU)
    events = timeline.events(timeline.opinion({"main": features[4]}, 9), 9)
    assert events.classes.tolist() == [0, 1, 1]
    assert events.segments == pytest.approx(videos[4].segments.segments, abs=0.25)
