"""A video's detections: the candidates of a model or of a file, named if there are classes."""

from dataclasses import dataclass, replace

import numpy as np

from localizer.classes.naming import Classifier, Fusion, best_of_each_class, unit_length
from localizer.decoding.nms import Suppression
from pipeline.annotations.classes import words_of
from pipeline.annotations.results import Detection, as_detections
from pipeline.annotations.splits import other_actions
from pipeline.annotations.vocabulary import read_class_vectors
from pipeline.baselines.prompts.stored import read_prompt_weights
from pipeline.baselines.proposals import ProposalFile
from pipeline.encoders.loading import text_side_of
from pipeline.messages.errors import ActionmineError
from pipeline.messages.progress import say
from pipeline.schema.settings import Count, File, Score, Settings, Texts
from pipeline.store.features import VideoFeatures
from pipeline.store.models import ModelCard
from pipeline.store.store import Store


class Naming(Settings):
    title = "Naming"

    class_vectors: File | None = None
    """An .npz with a vector under each class's name, in place of the text encoder."""
    templates: Texts | None = None
    """Prompts such as "a video of {}", averaged. Default: the plain name."""
    prompts: str | None = None
    """Name the actions with these prompts, which `baseline prompts` has learned."""
    open_set: bool | None = None
    """Let Kinetics-400's other actions compete with the classes. Default: only for a single
    class, which would otherwise match everything."""
    top_k: Count = 1
    """Classes kept for each candidate."""
    score: Fusion = "geometric"
    """How actionness and class score make the score: a mean, or one of them alone."""


def choose_classifier(
    store: Store, names: list[str], naming: Naming
) -> tuple[list[str], Classifier | None]:
    """Also gives the names, which a file of vectors may supply."""
    needs_texts = naming.templates or naming.prompts or naming.open_set
    if naming.class_vectors:
        if needs_texts:
            raise ActionmineError(
                "--templates, --prompts and --open-set need --classes without vectors."
            )
        names, vectors = read_class_vectors(naming.class_vectors, store.space.dimension, names)
        classifier = Classifier(vectors)
    elif names:
        classifier = _from_texts(store, names, naming)
    elif needs_texts or naming.top_k > 1 or naming.score != "geometric":
        raise ActionmineError(
            "--templates, --prompts, --open-set, --top-k and --score need classes."
        )
    else:
        return [], None
    return names, replace(classifier, top_k=naming.top_k, fusion=naming.score)


def _from_texts(store: Store, names: list[str], naming: Naming) -> Classifier:
    if naming.templates and naming.prompts:
        raise ActionmineError("Give --templates or --prompts, not both.")
    templates = naming.templates or ["{}"]
    for template in templates:
        if "{}" not in template:
            raise ActionmineError(f"The template {template!r} has no {{}} for the class's name.")
    learned = read_prompt_weights(store, naming.prompts) if naming.prompts else None
    text = text_side_of(store.space)
    open_set = len(names) == 1 if naming.open_set is None else naming.open_set
    rivals = other_actions(names) if open_set else []
    if rivals:
        say(f"{len(rivals)} other actions compete; --no-open-set turns that off.")
    if learned:
        from pipeline.baselines.prompts.model import prompted_classifier

        return prompted_classifier(learned, text, names, rivals)

    def embed(classes: list[str]) -> np.ndarray:
        """Each name's mean direction over the templates."""
        texts = [form.replace("{}", words_of(name)) for name in classes for form in templates]
        return unit_length(text.embed(texts)).reshape(len(classes), len(templates), -1).mean(axis=1)

    return Classifier(embed(names), text.logit_scale, background=embed(rivals) if rivals else None)


class DetectionSettings(Settings):
    title = "Detections"

    max_detections: Count | None = None
    """For each video. Default: the model's cap, which grows with the length."""
    min_score: Score = 0.0
    """Leave out detections that score less."""
    candidates: bool = False
    """Give all of the model's candidates, unnamed and before Soft-NMS."""


@dataclass
class Finder:
    store: Store
    card: ModelCard | None
    given: ProposalFile | None
    names: list[str]
    classifier: Classifier | None
    settings: DetectionSettings
    precision: str

    def __post_init__(self) -> None:
        if self.given and not self.classifier:
            raise ActionmineError("--proposals needs classes. `evaluate` scores them as they are.")
        if self.card and not self.given:
            from pipeline.detection.detector import Detector

            self._detector = Detector(self.store, self.card, self.precision)

    def find(self, video: VideoFeatures) -> list[Detection]:
        if self.classifier:
            found = self._named(video, self.classifier)
        elif self.settings.candidates:
            candidates = self._detector.candidates(video)
            # Rounding could change which of two nearly equal ones Soft-NMS takes first.
            found = as_detections(candidates[np.argsort(-candidates.scores)], rounded=False)
        else:
            found = as_detections(self._detector.propose(video, self.settings.max_detections))
        return [detection for detection in found if detection["score"] >= self.settings.min_score]

    def _named(self, video: VideoFeatures, classifier: Classifier) -> list[Detection]:
        candidates = (self.given or self._detector).candidates(video)
        named = classifier.name(candidates, video.features, self.store.space.grid)
        suppression = self.card.suppression if self.card else Suppression()
        fixed_length = self.card.architecture.resample_to if self.card else None
        length, limit = fixed_length or len(video.features), self.settings.max_detections
        kept, classes = best_of_each_class(
            named, length, video.duration_seconds, suppression, limit
        )
        return as_detections(kept, [self.names[index] for index in classes])
