"""Defines a trained timeline, which turns a video's streams into segments and points."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from localizer.segments import Proposals
from localizer.timeline.decoding import decode
from localizer.timeline.fusion import Opinion, join_classes
from localizer.timeline.inputs import Reduction, Source, views_of
from localizer.timeline.network import Network, mirror, split_outputs
from localizer.timeline.probing import PROBE, StepProbe
from localizer.timeline.scheme import Scheme
from localizer.timeline.summary import Fitted

_STEPS_AT_ONCE = 4096


class Answers(NamedTuple):
    """Holds the fields of `Opinion` for each reach and member, as `(REACHES, M, T, ...)`."""

    classes: torch.Tensor
    presence: torch.Tensor
    boundary: torch.Tensor

    def of_all(self) -> list[Opinion]:
        """Returns the members' joint opinion for each reach."""
        # Probabilities are averaged, since a member may never have seen a rare class.
        classes = self.classes.logsumexp(dim=1) - math.log(self.classes.shape[1])
        return _as_opinions([classes, self.presence.mean(dim=1), self.boundary.mean(dim=1)])

    def of(self, members: np.ndarray | int) -> list[Opinion]:
        """Returns for each reach the opinion of one member, or of each step's own member."""
        return _as_opinions([part[:, members, np.arange(part.shape[2])] for part in self])


def _as_opinions(parts: list[torch.Tensor]) -> list[Opinion]:
    return [Opinion(*(part.numpy() for part in own)) for own in zip(*parts, strict=True)]


class Reader(NamedTuple):
    """Holds all that forms an opinion from one stream."""

    stream: str
    source: Source
    reduction: Reduction
    network: Network

    @torch.inference_mode()
    def answers(self, inputs: np.ndarray, scheme: Scheme) -> Answers:
        margin, pieces = 2**scheme.blocks, []
        for first in range(0, len(inputs), _STEPS_AT_ONCE):
            low, end = max(0, first - margin), first + _STEPS_AT_ONCE
            parts = split_outputs(self._outputs(inputs[low : end + margin]), scheme)
            pieces.append([part[:, :, first - low : end - low] for part in parts])
        return Answers(*(torch.cat(own, dim=2).cpu() for own in zip(*pieces, strict=True)))

    def _outputs(self, inputs: np.ndarray) -> torch.Tensor:
        """Returns `(REACHES, M, T, ...)` logits."""
        device, shape = self.network.embedding.weight.device, self.source.flow_shape
        plain = torch.from_numpy(inputs).to(device).float()
        views = torch.stack(
            [plain, mirror(plain, shape)] if shape and self.source.mirrors else [plain]
        )
        features = views.expand(self.network.members, *views.shape)
        valid = torch.ones(features.shape[:3], dtype=torch.bool, device=device)
        return self.network(features, valid).mean(dim=2)


@dataclass
class Timeline:
    """Joins the opinions of a network for each stream, and of the probe on the first stream."""

    fitted: Fitted
    readers: dict[str, Reader]
    probe: StepProbe | None = None

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        sources: Mapping[str, Source],
        arrays: Mapping[str, np.ndarray],
        probe: StepProbe | None,
    ) -> "Timeline":
        """Rebuilds a timeline from what `arrays` gave."""
        readers = {}
        for name, (stream, source) in views_of(sources).items():
            reduction = Reduction(*(arrays[f"{name}.{field}"] for field in Reduction._fields))
            with torch.device("meta"):
                network = Network(fitted.members, reduction.dimension, fitted.scheme)
            weights = {key: torch.tensor(arrays[f"{name}.{key}"]) for key in network.state_dict()}
            network.load_state_dict(weights, assign=True)
            readers[name] = Reader(stream, source, reduction, network.eval())
        return cls(fitted, readers, probe)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for name, (_, _, reduction, network) in self.readers.items():
            weights = {key: value.cpu().numpy() for key, value in network.state_dict().items()}
            arrays |= {f"{name}.{key}": x for key, x in (reduction._asdict() | weights).items()}
        return arrays

    def to(self, device: torch.device) -> "Timeline":
        for reader in self.readers.values():
            reader.network.to(device)
        return self

    def opinion(self, streams: Mapping[str, np.ndarray], duration_seconds: float) -> Opinion:
        """Returns the joint opinion of the streams at hand, of which the first must be one."""
        answers = self._answers(streams, duration_seconds)
        return self._joined(
            {name: own.of_all() for name, own in answers.items()}, streams, self.probe
        )

    def member_opinions(
        self,
        streams: Mapping[str, np.ndarray],
        duration_seconds: float,
        probes: Sequence[StepProbe | None],
    ) -> list[Opinion]:
        """Returns each member's joint opinion of the streams, with that member's own probe."""
        answers = self._answers(streams, duration_seconds)
        return [
            self._joined({name: own.of(member) for name, own in answers.items()}, streams, probe)
            for member, probe in enumerate(probes)
        ]

    def _answers(
        self, streams: Mapping[str, np.ndarray], duration_seconds: float
    ) -> dict[str, Answers]:
        scheme, answers = self.fitted.scheme, {}
        steps = scheme.num_steps(duration_seconds)
        for name, reader in self.readers.items():
            if reader.stream in streams:
                inputs = reader.reduction.apply(
                    streams[reader.stream], reader.source, scheme, steps
                )
                answers[name] = reader.answers(inputs, scheme)
        return answers

    def _joined(
        self,
        views: Mapping[str, list[Opinion]],
        streams: Mapping[str, np.ndarray],
        probe: StepProbe | None,
    ) -> Opinion:
        fitted, scheme = self.fitted, self.fitted.scheme
        opinions: dict[str, Opinion] = {}
        for name, reaches in views.items():
            opinions |= by_reach(name, reaches)
        presence = fitted.presence.join({name: own.presence for name, own in opinions.items()})
        boundary = fitted.boundary.join({name: own.boundary for name, own in opinions.items()})
        classes = {name: own.classes for name, own in opinions.items()}
        if probe:
            stream, source, *_ = next(iter(self.readers.values()))
            classes[PROBE] = probe.opinion(streams[stream], source.grid, scheme, presence)
        return Opinion(join_classes(fitted.classes, classes, scheme), presence, boundary)

    def events(self, opinion: Opinion, duration_seconds: float) -> Proposals:
        """Returns the segments and points, each with the probability that it is right."""
        fitted = self.fitted
        found = decode(opinion, fitted.scheme, fitted.grammars, fitted.decoding, duration_seconds)
        as_points, as_segments = (
            own.scores(found.signs) for own in (fitted.for_points, fitted.for_segments)
        )
        scores = np.where(fitted.scheme.is_point[found.classes], as_points, as_segments)
        return Proposals(found.segments, scores, found.classes)


def by_reach(view: str, opinions: list[Opinion]) -> dict[str, Opinion]:
    return dict(zip((f"{view} near", f"{view} far"), opinions, strict=True))
