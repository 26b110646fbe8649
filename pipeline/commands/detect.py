"""`detect`: find actions in videos, and name them if classes are given."""

from functools import partial
from itertools import chain

from pipeline.annotations.class_settings import ClassSettings
from pipeline.annotations.id_files import SubsetSettings
from pipeline.annotations.results_json import Results, as_entries, write_results
from pipeline.annotations.writer_input import Export
from pipeline.annotations.writing import ToolFormat, check_output, is_for_a_tool, write_annotations
from pipeline.commands.decorator import command
from pipeline.engines.choice import choose_engine
from pipeline.messages.errors import ActionmineError, no_video_succeeded, some_of
from pipeline.messages.progress import say
from pipeline.research.prompts.stored import classifier_from_prompts
from pipeline.results.delivery import Delivery
from pipeline.results.hit_files import as_annotations
from pipeline.schema.settings import File, Location, Locations
from pipeline.steps.detection.finder import DetectionSettings, Finder
from pipeline.steps.detection.inputs import Inputs
from pipeline.steps.detection.naming import Namers, Naming, Vocabulary
from pipeline.steps.detection.proposal_file import ProposalFile
from pipeline.steps.detection.ranking import Ranking
from pipeline.steps.detection.result import DetectResult, Provenance
from pipeline.steps.engine import Computing
from pipeline.steps.scraping.regions import RegionSettings
from pipeline.store.ledger import Ledger, read_ledger
from pipeline.store.model_file import open_model
from pipeline.store.models import input_of
from pipeline.store.other_streams import say_what_stream_lacks
from pipeline.store.store import Store
from pipeline.store.stored_model import Model


@command
def detect(
    videos: Locations | None = None,
    *,
    store: Location | None = None,
    model: Location | None = None,
    proposals: File | None = None,
    format: ToolFormat | None = None,
    delivery: Delivery,
    classes: ClassSettings,
    naming: Naming,
    settings: DetectionSettings,
    listed: SubsetSettings,
    regions: RegionSettings,
    computing: Computing,
) -> DetectResult:
    """Find actions in videos. With classes, given or the model's own, name them too.

    Args:
        videos: Files, folders, URLs, lists, or ids in the store. Default: all of the store.
        store: A folder or an s3:// prefix. It is only read, and a model's file needs none.
        model: A model's name, or a file that `export model` wrote. Default: the current one.
        proposals: Name the segments of this ActivityNet results file, in place of the model's.
            --model then gives only the settings of Soft-NMS.
        format: Write the ranked list for this tool. An --output in .eaf or .boris needs none.
    """
    opened = None if store is None else Store.open(store)
    loaded = open_model(opened, model) if model or not (proposals and opened) else None
    if opened and loaded:
        opened = input_of(opened, loaded.card)
    origin = opened or (loaded and loaded.card)
    assert origin
    space = origin.space
    delivery.check(".eaf", ".boris")
    has_classes = classes.classes or classes.split or naming.class_vectors or naming.named
    if settings.candidates and (has_classes or proposals or settings.max_detections):
        raise ActionmineError("--candidates takes no classes, --proposals or --max-detections.")
    if settings.agnostic and has_classes:
        raise ActionmineError("Give classes or --agnostic, not both.")
    output = delivery.output
    if format and not output:
        raise ActionmineError("--format needs --output.")
    for_a_tool = output is not None and is_for_a_tool(output, format)
    if output and for_a_tool:
        check_output(output, format, listed.formats.fps)
    writes_json = output is not None and not (for_a_tool or delivery.output_has_hits)
    for_people = not writes_json or bool(delivery.clips or delivery.reel)
    given = ProposalFile(proposals) if proposals else None
    if not (opened or videos):
        raise ActionmineError("Name a video, or give a --store to detect in.")
    ledger = read_ledger(opened) if opened else Ledger()
    if opened and not videos:
        say_what_stream_lacks(opened, ledger)
    inputs = Inputs.choose(videos, listed, space, ledger, given)
    inputs = inputs.with_regions(opened, ledger, regions.read()).with_changed_files(opened, ledger)
    delivery.check_for([*inputs.stored, *(video.id for video in inputs.new)])
    if settings.target_precision and loaded and loaded.learned and not has_classes:
        # The precision is that of the hits with their names.
        naming = naming.model_copy(update={"named": not settings.agnostic})
    keeper = None if settings.agnostic or settings.candidates else loaded
    prompted = partial(classifier_from_prompts, opened) if opened else None
    namers = Vocabulary(space, keeper, prompted).namers(classes.read_names(), naming, for_people)
    _say_what_names(keeper, namers, bool(has_classes))
    any_footage = naming.open_set is False
    finder = Finder(
        space.grid, loaded, given, namers, settings, computing.precision, any_footage=any_footage
    )
    engine = choose_engine("ray" if computing.engine == "ray" else "local", None)

    results: Results = {}
    failed: dict[str, str] = {}
    durations = {}
    ranking = Ranking(finder)
    # Hits that are named by text need rival classes, which a JSON file's detections go without.
    is_by_text = namers is not None and (namers.is_learned is None or not namers.is_learned.all())
    has_hits = for_people or not (is_by_text or settings.candidates)
    with inputs.showing_progress("detect", ledger, lambda: len(results) + len(failed)):
        stored = ledger.stream_features(opened, inputs.stored) if opened else ()
        others = finder.timeline.card.other_streams if finder.timeline else {}
        new = inputs.encode_new(space, engine, computing.precision, failed, others, opened)
        for video in chain(stored, new):
            results[video.id], segments = finder.find(video)
            durations[video.id] = video.duration_seconds
            if has_hits:
                ranking.add(video, segments)
    if not results:
        raise no_video_succeeded(failed)
    for note in given.check_and_describe() if given else []:
        say(note)
    ranked = ranking.ranked()
    hits = delivery.complete(ranked, opened, ledger, inputs.new)
    files, made_with = [], Provenance.of(finder, space, naming)
    if output and writes_json:
        by_video: Results = {video: [] for video in results if has_hits}
        for video_id, hit in ranked:
            by_video[video_id].append(hit)
        own_hits = as_entries(by_video)
        write_results(output, results, made_with=made_with, hits=own_hits, durations=durations)
        files = [output]
    elif output and for_a_tool:
        sources = {video: ledger.stored[video].source for video in inputs.stored}
        sources |= {video.id: video.source for video in inputs.new}
        guesses = Export(
            as_annotations(ranked, durations), sources, listed.formats.fps, are_guesses=True
        )
        files = write_annotations(output, format, guesses)
    if for_a_tool:
        delivery = delivery.model_copy(update={"output": None})
    files += delivery.write(hits, opened, ledger, inputs.new)
    return DetectResult.model_construct(
        model=loaded.card.name if loaded and not given else None,
        videos=len(results),
        detections=sum(map(len, results.values())),
        failed=failed,
        output=str(output) if output else None,
        results=None if output else as_entries(results),
        hits=hits if for_people else None,
        cutoff=ranking.cutoff.value if for_people else None,
        cutoff_basis=ranking.cutoff.basis if for_people else None,
        quality=ranking.quality() if for_people else None,
        unfamiliar=ranking.unfamiliar_videos,
        files=list(map(str, files)),
        made_with=made_with,
    )


def _say_what_names(model: Model | None, namers: Namers | None, were_given: bool) -> None:
    learned = model.learned if model else None
    if namers and not were_given:
        say(f"Naming with the model's classes: {some_of(namers.names)}. --agnostic names nothing.")
    if learned and not namers:
        say(f"--named would name the actions with the model's classes: {some_of(learned.names)}.")
    elif learned and namers and namers.is_learned is None:
        say(f"Naming by text alone. The model's own classes are {some_of(learned.names)}.")
