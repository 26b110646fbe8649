"""From `detect`'s flags to the classifier that names its candidates."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from localizer.naming import Classifier, Fusion
from pipeline.annotations.kinetics import other_actions
from pipeline.annotations.vocabulary import read_class_vectors
from pipeline.baselines.prompts.stored import read_prompt_weights
from pipeline.errors import ActionmineError
from pipeline.operations.support.session import session
from pipeline.store.space import FeatureSpace
from pipeline.store.store import Store

if TYPE_CHECKING:
    from pipeline.encoders.text import TextSide


class Naming(NamedTuple):
    class_vectors: Path | None
    templates: list[str] | None
    prompts: str | None
    open_set: bool | None
    top_k: int
    score: Fusion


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


def text_side_of(space: FeatureSpace) -> "TextSide":
    space.require_encoder()
    from pipeline.scraping.encoding import backbone_of

    if (text := backbone_of(space).text) is None:
        raise ActionmineError(
            f"The store's encoder {space.encoder} has no text side, so it cannot name actions. "
            "Use a store made with a CLIP encoder, or `detect --class-vectors`."
        )
    return text


def _from_texts(store: Store, names: list[str], naming: Naming) -> Classifier:
    if naming.templates and naming.prompts:
        raise ActionmineError("Give --templates or --prompts, not both.")
    templates = naming.templates or ["{}"]
    if without := [template for template in templates if "{}" not in template]:
        raise ActionmineError(f"The template {without[0]!r} has no {{}} for the class's name.")
    learned = read_prompt_weights(store, naming.prompts) if naming.prompts else None
    text = text_side_of(store.space)
    open_set = len(names) == 1 if naming.open_set is None else naming.open_set
    if rivals := other_actions(names) if open_set else []:
        session().reporter.say(
            f"{len(rivals)} other actions compete; --no-open-set turns that off."
        )
    if learned:
        from pipeline.baselines.prompts.loading import prompted_classifier

        return prompted_classifier(learned, text, names, rivals)
    from pipeline.inference.classes import embed_classes

    background = embed_classes(text, rivals, templates) if rivals else None
    vectors = embed_classes(text, names, templates)
    return Classifier(vectors, text.logit_scale, background=background)
