"""Choosing what names the detections: text, vectors, prompts, or the classes of the model."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from localizer.classes.naming import Classifier, Fusion, unit_length
from pipeline.annotations.classes import class_key, words_of
from pipeline.annotations.splits import covering_classes, other_actions
from pipeline.annotations.vocabulary import read_class_vectors
from pipeline.baselines.prompts.stored import read_prompt_weights
from pipeline.encoders.loading import text_side_of
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.messages.progress import say
from pipeline.schema.settings import Count, File, Settings, Texts
from pipeline.store.classes import find_classes
from pipeline.store.models import ModelCard
from pipeline.store.store import Store

if TYPE_CHECKING:
    from pipeline.encoders.backbone import TextSide


class Naming(Settings):
    title = "Naming"

    class_vectors: File | None = None
    """An .npz with a vector under each class's name, in place of the text encoder."""
    templates: Texts | None = None
    """Prompts such as "a video of {}", averaged. Default: the plain name."""
    prompts: str | None = None
    """Name the actions with these prompts, which `baseline prompts` has learned."""
    open_set: bool | None = None
    """Let Kinetics-400's other actions compete with the classes. Default: in the ranked list,
    and in the JSON only for a single class, which would otherwise match everything."""
    top_k: Count = 1
    """Classes kept for each candidate."""
    score: Fusion = "geometric"
    """How actionness and class score make the score: a mean, or one of them alone."""


class Namers(NamedTuple):
    names: list[str]
    classifier: Classifier
    with_rivals: Classifier | None = None
    """It tells whether a class is there at all."""


def choose_namers(
    store: Store, card: ModelCard | None, names: list[str], naming: Naming, for_people: bool
) -> Namers | None:
    """`card` is a model whose own classes serve if none are given."""
    needs_texts = naming.templates or naming.prompts or naming.open_set
    kept = find_classes(store, card) if card and not (names or naming.class_vectors) else None
    if naming.class_vectors:
        if needs_texts:
            raise ActionmineError(
                "--templates, --prompts and --open-set need --classes without vectors."
            )
        names, vectors = read_class_vectors(naming.class_vectors, store.space.dimension, names)
        namers = Namers(names, Classifier(vectors))
    elif names or (kept and (naming.templates or naming.prompts)):
        namers = _from_texts(store, names or (kept.names if kept else []), naming, for_people)
    elif kept:
        say(f"Naming with the model's classes: {some_of(kept.names)}. --agnostic names nothing.")
        given = kept.given.restore()
        adapted = kept.adapted.restore() if kept.adapted and not naming.open_set else None
        namers = _with_or_without_rivals(kept.names, given, naming.open_set)
        namers = namers._replace(classifier=adapted or namers.classifier)
    elif needs_texts or naming.top_k > 1 or naming.score != "geometric":
        raise ActionmineError(
            "--templates, --prompts, --open-set, --top-k and --score need classes."
        )
    else:
        return None
    classifier = replace(namers.classifier, top_k=naming.top_k, fusion=naming.score)
    return namers._replace(classifier=classifier)


def _from_texts(store: Store, names: list[str], naming: Naming, for_people: bool) -> Namers:
    if naming.templates and naming.prompts:
        raise ActionmineError("Give --templates or --prompts, not both.")
    for template in naming.templates or []:
        if "{}" not in template:
            raise ActionmineError(f"The template {template!r} has no {{}} for the class's name.")
    learned = read_prompt_weights(store, naming.prompts) if naming.prompts else None
    text = text_side_of(store.space)
    open_set = len(names) == 1 if naming.open_set is None else naming.open_set
    if learned:
        from pipeline.baselines.prompts.model import prompted_classifier

        rivals = other_actions(names) if open_set else []
        classifier = prompted_classifier(learned, text, names, rivals)
        return Namers(names, classifier, classifier if rivals else None)
    has_rivals = open_set or (for_people and naming.open_set is None)
    classifier = text_classifier(text, names, naming.templates or ["{}"], has_rivals)
    return _with_or_without_rivals(names, classifier, naming.open_set)


def text_classifier(
    text: "TextSide", names: list[str], templates: list[str], has_rivals: bool
) -> Classifier:
    def embed(classes: list[str]) -> np.ndarray:
        """Each name's mean direction over the templates."""
        texts = [form.replace("{}", words_of(name)) for name in classes for form in templates]
        return unit_length(text.embed(texts)).reshape(len(classes), len(templates), -1).mean(axis=1)

    rivals = other_actions(names) if has_rivals else []
    # `springboard diving` is no rival of `diving`, but more evidence for it.
    aliases = {
        narrower: index
        for index, name in enumerate(names if rivals else [])
        for narrower in covering_classes(name)
        if class_key(narrower) not in map(class_key, names)
    }
    return Classifier(
        embed(names),
        text.logit_scale,
        background=embed(rivals) if rivals else None,
        aliases=embed(list(aliases)) if aliases else None,
        alias_of=tuple(aliases.values()),
    )


def _with_or_without_rivals(names: list[str], given: Classifier, open_set: bool | None) -> Namers:
    plain = replace(given, aliases=None)
    closed = replace(plain, background=None)
    if given.background is None or open_set is False:
        return Namers(names, closed)
    return Namers(names, plain if open_set or len(names) == 1 else closed, given)
