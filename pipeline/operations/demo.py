"""`demo`: the whole loop on clips that it makes itself."""

import tempfile
from pathlib import Path

from pipeline.operations.arguments import Location
from pipeline.operations.refresh import RefreshResult, refresh
from pipeline.operations.session import operation, session

_CLIPS = {"training": 10, "validation": 6, None: 10}
# The clips are easy, and the preset's own steps would double the wait.
_STEPS = 200


@operation
def demo(*, store: Location = "demo-store") -> RefreshResult:
    """Run refresh on generated clips, served on loopback and fetched with yt-dlp.

    Args:
        store: A folder or an s3:// prefix. It is made if there is none.
    """
    from pipeline.demo.clips import write_clips
    from pipeline.demo.server import serving
    from pipeline.video.probe import require_ffmpeg

    require_ffmpeg()
    session().reporter.say(f"Generating {sum(_CLIPS.values())} clips. The store: {store}")
    with tempfile.TemporaryDirectory(prefix="demo-") as scratch, serving(Path(scratch)) as url:
        clips, annotations = write_clips(Path(scratch), _CLIPS)
        listing = Path(scratch, "videos.csv")
        listing.write_text("id,url\n" + "".join(f"{c.stem},{url}/{c.name}\n" for c in clips))
        return refresh(
            store=store,
            videos=[listing],
            annotations=annotations,
            encoder="timm:resnet18.a1_in1k",
            frame_step=4,
            preset="small",
            steps=_STEPS,
        )
