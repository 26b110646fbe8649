"""Chooses what names the detections: text, vectors, prompts, or the classes of the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from localizer.classes.naming import Classifier, Fusion
from pipeline.annotations.class_edits import Renaming
from pipeline.annotations.class_names import class_key, distinct_names
from pipeline.annotations.class_settings import read_class_vectors
from pipeline.annotations.splits import other_actions
from pipeline.media.encoders.loading import text_side_of
from pipeline.messages.errors import ActionmineError, some_of
from pipeline.schema.settings import Count, File, Settings, Texts
from pipeline.steps.detection.text_classifier import (
    refuse_numbered_names,
    text_classifier,
    warn_of_alike,
)
from pipeline.store.classes import LearnedClasses
from pipeline.store.space import FeatureSpace
from pipeline.store.stored_model import Model

if TYPE_CHECKING:
    from pipeline.media.encoders.backbone import TextSide


class Naming(Settings):
    """Says how detections get their classes."""

    title = "Naming"

    named: bool = False
    """Name the actions with the model's own classes, and with any others that are given."""
    text_only: bool = False
    """Score every name by its text, also those that the model has learned."""
    class_vectors: File | None = None
    """An .npz with a vector under each class's name, in place of the text encoder."""
    templates: Texts | None = None
    """Prompts such as "a video of {}", averaged. Default: the plain name."""
    prompts: str | None = None
    """Name the actions with these prompts, which `baseline prompts` has learned."""
    open_set: bool | None = None
    """Let Kinetics-400's other actions compete with the classes. Default: in the ranked list,
    and in the JSON only for a single class, which would otherwise match everything.
    --no-open-set also gives hits in footage that is unlike the labeled actions."""
    top_k: Count = 1
    """Classes kept for each candidate."""
    score: Fusion = "geometric"
    """How actionness and class score make the score: a mean, or one of them alone."""


class Namers(NamedTuple):
    """Holds the class names, and the classifiers that choose among them."""

    names: list[str]
    """Classes that people have merged have the same name."""
    classifier: Classifier
    with_rivals: Classifier | None = None
    """It tells whether a class that is scored by text is there at all."""
    is_learned: np.ndarray | None = None
    """It says for each name whether the model has learned it. It is None if none is learned."""
    has_learned_rivals: bool = False
    """It is true if the model has learned classes that were not asked for."""
    stored_names: list[str] | None = None
    """The model knows the classes by these names, if they are others."""


def own_class_names(model: Model) -> list[str]:
    """Returns the model's classes as they are named today, without those that were deleted."""
    return Renaming(model.class_book).names(stored_class_names(model))


def stored_class_names(model: Model) -> list[str]:
    """Returns the classes that the model has learned, and then those that its refresh was given."""
    return distinct_names(name for own in (model.learned, model.kept) if own for name in own.names)


def own_namers(model: Model) -> Namers | None:
    names = own_class_names(model)
    vocabulary = Vocabulary(model.card.space, model, warns=False)
    return vocabulary.namers([], Naming(named=True), for_people=False) if names else None


@dataclass
class Vocabulary:
    """Builds the classifiers for a list of class names."""

    space: FeatureSpace
    model: Model | None
    """It is None if the model's classes play no part."""
    prompted: "Callable[[str, TextSide, list[str], list[str]], Classifier] | None" = None
    """Makes a classifier from the name of learned prompts, the classes and their rivals."""
    warns: bool = True

    @cached_property
    def _text(self) -> "TextSide":
        return text_side_of(self.space)

    def namers(self, names: list[str], naming: Naming, for_people: bool) -> Namers | None:
        """Returns None if nothing is to be named."""
        needs_texts = naming.templates or naming.prompts or naming.open_set
        vectors = None
        if naming.class_vectors:
            if needs_texts:
                raise ActionmineError(
                    "--templates, --prompts and --open-set need --classes without vectors."
                )
            names, vectors = read_class_vectors(naming.class_vectors, self.space.dimension, names)
        learned = None
        if self.model and not (needs_texts or naming.text_only):
            learned = self.model.learned
        shown = self._wanted(names, naming.named, learned)
        wanted = list(shown)
        if not wanted:
            if needs_texts or naming.top_k > 1 or naming.score != "geometric":
                raise ActionmineError(
                    "--templates, --prompts, --open-set, --top-k and --score need classes."
                )
            return None

        known = set(map(class_key, learned.names)) if learned else set()
        new = [name for name in wanted if class_key(name) not in known]
        if vectors is None and not (learned or naming.prompts) and self.warns:
            refuse_numbered_names(names)
        by_text = self._by_text(new, names, vectors, naming, for_people) if new else None
        if by_text and self.warns and not naming.prompts:
            warn_of_alike(new, by_text.classifier.vectors, are_texts=vectors is None)
        if learned and len(new) < len(wanted):
            namers = _with_learned(wanted, learned, by_text)
        else:
            assert by_text
            namers = by_text
        classifier = replace(namers.classifier, top_k=naming.top_k, fusion=naming.score)
        return namers._replace(
            names=list(shown.values()), classifier=classifier, stored_names=wanted
        )

    def _wanted(
        self, names: list[str], named: bool, learned: LearnedClasses | None
    ) -> dict[str, str]:
        """Maps the name by which each class is scored to the name that its detections get."""
        model = self.model
        if named and not (model and own_class_names(model)):
            raise ActionmineError(
                "--named needs a model with classes of its own, and this one has none. Labels "
                "with names give them, unless the model is of --recipe paper. "
                "Train a new one, or give --classes without --named."
            )
        if model is None:
            return {name: name for name in names}
        today, wanted = Renaming(model.class_book), dict[str, str]()
        for name in names:
            # Today's name stands for all learned classes that were renamed or merged to it.
            others = [
                old
                for old in (learned.names if learned else [])
                if class_key(today(old) or old) == class_key(name) != class_key(old)
            ]
            is_learned = learned and class_key(name) in map(class_key, learned.names)
            wanted |= dict.fromkeys([name, *others] if is_learned or not others else others, name)
        if named or not names:
            own = stored_class_names(model) if named else model.kept.names if model.kept else []
            taken = set(map(class_key, wanted))
            wanted |= {
                old: new for old in own if class_key(old) not in taken and (new := today(old))
            }
        return wanted

    def _by_text(
        self,
        new: list[str],
        given: list[str],
        vectors: np.ndarray | None,
        naming: Naming,
        for_people: bool,
    ) -> Namers:
        """`new` are the names to score, and `given` those that the user gave, with `vectors`."""
        kept = self.model.kept if self.model and (naming.named or not given) else None
        if vectors is not None:
            by_name = dict(zip(kept.names, kept.given.vectors, strict=True)) if kept else {}
            by_name |= dict(zip(given, vectors.tolist(), strict=True))
            lacking = [name for name in new if name not in by_name]
            if lacking:
                raise ActionmineError(
                    f"{naming.class_vectors} has no vector for {some_of(lacking)}."
                )
            return Namers(new, Classifier(np.array([by_name[name] for name in new])))
        if not kept or naming.templates or naming.prompts or not set(new) <= set(kept.names):
            return self._from_texts(new, naming, for_people)
        classifier = kept.given.restore().only([kept.names.index(name) for name in new])
        namers = _with_or_without_rivals(new, classifier, naming.open_set)
        if kept.adapted and new == kept.names and not naming.open_set:
            return namers._replace(classifier=kept.adapted.restore())
        return namers

    def _from_texts(self, names: list[str], naming: Naming, for_people: bool) -> Namers:
        if naming.templates and naming.prompts:
            raise ActionmineError("Give --templates or --prompts, not both.")
        for template in naming.templates or []:
            if "{}" not in template:
                raise ActionmineError(
                    f"The template {template!r} has no {{}} for the class's name."
                )
        open_set = len(names) == 1 if naming.open_set is None else naming.open_set
        if naming.prompts:
            if self.prompted is None:
                raise ActionmineError("--prompts needs the --store that holds them.")
            rivals = other_actions(names) if open_set else []
            classifier = self.prompted(naming.prompts, self._text, names, rivals)
            return Namers(names, classifier, classifier if rivals else None)
        has_rivals = open_set or (for_people and naming.open_set is None)
        classifier = text_classifier(self._text, names, naming.templates or ["{}"], has_rivals)
        return _with_or_without_rivals(names, classifier, naming.open_set)


def _with_learned(names: list[str], learned: LearnedClasses, by_text: Namers | None) -> Namers:
    keys, new = [class_key(name) for name in learned.names + learned.pool_names], None
    if by_text:
        unknown = [n for n, name in enumerate(by_text.names) if class_key(name) not in keys]
        new = by_text.classifier.only(unknown) if learned.pool_names else by_text.classifier
        keys += [class_key(by_text.names[index]) for index in unknown]
    wanted = [keys.index(class_key(name)) for name in names]
    return Namers(
        names,
        learned.restore().classifier(wanted, new),
        with_rivals=by_text.with_rivals if by_text else None,
        is_learned=np.array(wanted) < len(learned.names),
        has_learned_rivals=len(wanted) < len(keys),
    )


def _with_or_without_rivals(names: list[str], given: Classifier, open_set: bool | None) -> Namers:
    plain = replace(given, aliases=None)
    closed = replace(plain, background=None)
    if given.background is None or open_set is False:
        return Namers(names, closed)
    return Namers(names, plain if open_set or len(names) == 1 else closed, given)
