"""Lists the presets of the localizer and its stages, and the default recipe's changes to them."""

from collections.abc import Mapping

from localizer.decoding.nms import Suppression
from localizer.learning.recipe import Augmentation, Recipe, RecipeName, SoftLabels
from localizer.model.architecture import Architecture
from pipeline.messages.errors import ActionmineError
from pipeline.store.presets import Preset

PAPER_PRESET = "thumos14"
_LABELED_SHARE = 0.25
_TRUSTED_SCORE = 0.4
# Consensus triples the cost of labeling, which is worth it only for a narrow model.
_NARROWEST_FOR_ONE_PASS = 512


def _stage1(rate: float, warmup: int, main: int, batch: int) -> Recipe:
    # The floor is for a dozen videos, and rises as the rate falls. The paper's data sets exceed it.
    floor = round(600 * (1e-4 / rate) ** 0.5)
    return Recipe(
        learning_rate=rate,
        warmup_epochs=warmup,
        main_epochs=main,
        batch_size=batch,
        min_steps=floor,
        teacher_turnovers=2.0,
    )


def _stage2(rate: float, warmup: int, main: int, batch: int) -> Recipe:
    recipe = _stage1(rate, warmup, main, batch)
    # The teacher starts from a good model, so it need not forget as much.
    return recipe.model_copy(update={"min_steps": recipe.min_steps // 2, "teacher_turnovers": 1.5})


def _small(recipe: Recipe, min_steps: int) -> Recipe:
    changes = {"crop_snippets": 512, "teacher_decay": 0.99, "min_steps": min_steps}
    return recipe.model_copy(update=changes)


_THUMOS14 = Preset(
    architecture=Architecture(),
    stage1=_stage1(1e-4, 5, 30, 2),
    stage2=_stage2(1e-4, 5, 10, 2),
    threshold=0.05,
)
_FINEACTION = Preset(
    architecture=Architecture(),
    stage1=_stage1(1e-5, 5, 10, 4),
    stage2=_stage2(1e-5, 5, 5, 4),
    threshold=0.4,
)
_ON_WEB_VIDEOS = {"stage2": _stage2(1e-5, 2, 2, 4)}

# These values are those of the paper's recipe.
PRESETS = {
    "thumos14": _THUMOS14,
    "thumos14-web": _THUMOS14.model_copy(update=_ON_WEB_VIDEOS),
    "fineaction": _FINEACTION,
    "fineaction-web": _FINEACTION.model_copy(update=_ON_WEB_VIDEOS),
    "activitynet": Preset(
        architecture=Architecture(
            width=256,
            attention_window=7,
            resample_to=192,
            position_encoding=True,
            global_top_level=True,
        ),
        suppression=Suppression(max_proposals=100, nms_sigma=0.75, voting_tiou=0.9),
        stage1=_stage1(1e-5, 5, 10, 16),
        stage2=_stage2(1e-5, 5, 5, 16),
        threshold=0.2,
    ),
    "small": Preset(
        architecture=Architecture(width=64, attention_window=9),
        stage1=_small(_stage1(1e-3, 5, 20, 4), min_steps=300),
        stage2=_small(_stage2(1e-3, 2, 8, 4), min_steps=150),
        threshold=0.35,
    ),
}
PRESETS["conv"] = PRESETS["small"].model_copy(
    update={"architecture": Architecture(backbone="convolutional", width=64, stem_blocks=1)}
)

# Augmented videos take more steps to learn, and on a CPU shorter crops pay for them.
_SMALL = {"learning_rate": 2e-3, "crop_snippets": 256}
# Few videos are learned by heart in this many steps, unless they are changed much more.
_CONV = {
    "learning_rate": 2e-3,
    "min_steps": 1000,
    "loss": "quality_diou",
    "proposer": "best_speeds",
    "augmentation": Augmentation(dropped_channels=0.3, noise_deviations=0.8, crosstalk=1),
}
# Soft labels are not learned by heart, so the student can see the videos nearly as they are.
_CONV_STAGE2 = _CONV | {
    "min_steps": 600,
    "augmentation": Augmentation(dropped_channels=0.2, crosstalk=0.5),
    "soft_labels": SoftLabels(),
}
_CHANGES: dict[str, tuple[Mapping[str, object], Mapping[str, object]]] = {
    "small": (_SMALL | {"min_steps": 600}, _SMALL | {"min_steps": 400}),
    "conv": (_CONV, _CONV_STAGE2),
}


def find_preset(name: str, recipe: RecipeName = "paper") -> Preset:
    if name not in PRESETS:
        raise ActionmineError(f"Unknown preset {name!r}. The presets: {', '.join(PRESETS)}.")
    preset = PRESETS[name].model_copy(update={"name": name})
    if recipe == "paper":
        return preset
    first, second = _CHANGES.get(name, ({}, {}))
    both: dict[str, object] = {
        "name": recipe,
        "labeled_share": _LABELED_SHARE,
        "learns_classes": True,
        "learns_timeline": True,
        "knows_footage": True,
        "measures_repetition": True,
    }
    if preset.architecture.width >= _NARROWEST_FOR_ONE_PASS:
        both["proposer"] = "strict_pass"
    stages = {
        "stage1": preset.stage1.model_copy(update={**both, **first}),
        "stage2": preset.stage2.model_copy(
            update={**both, "trusted_score": _TRUSTED_SCORE, "learns_from_names": True, **second}
        ),
    }
    return preset.model_copy(update=stages)
