"""How FFmpeg fits a video's pictures into frames of one size."""

from typing import Any, NamedTuple, Protocol

# A picture beyond it is first cut down to it, or scaling its shorter side up could take gigabytes.
_MAX_ASPECT = 16


class Framing(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""

    def applied_to(self, pictures: Any) -> Any:
        """The stream as rgb24 frames. FFmpeg has already applied any rotation."""


class CentreCrop(NamedTuple):
    resize: int
    """The shorter side after scaling."""
    crop: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.crop, self.crop

    def applied_to(self, pictures: Any) -> Any:
        # `sar` and `dar` take non-square pixels into account.
        return (
            pictures.filter(
                "crop",
                f"min(iw,max(2,ih/sar*{_MAX_ASPECT}))",
                f"min(ih,max(2,iw*sar*{_MAX_ASPECT}))",
                exact=1,
            )
            .filter(
                "scale",
                f"round({self.resize}*clip(dar,1,{_MAX_ASPECT}))",
                f"round({self.resize}/clip(dar,1/{_MAX_ASPECT},1))",
                flags="bicubic",
            )
            # FFmpeg scales into planes several times faster than into packed pixels.
            .filter("format", "gbrp")
            .filter("crop", self.crop, self.crop)
            .filter("format", "rgb24")
        )
