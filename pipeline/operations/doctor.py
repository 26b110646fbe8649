"""`doctor`: check the set-up, as a long scrape does by itself."""

from collections import defaultdict
from dataclasses import replace

from pipeline.checks.findings import Finding
from pipeline.checks.machine import MachineChecks, check_store
from pipeline.encoders.names import DEFAULT_ENCODER, canonical_encoder_name
from pipeline.errors import ActionmineError
from pipeline.formatting import counted
from pipeline.operations.support.arguments import Location
from pipeline.operations.support.session import Result, operation, session
from pipeline.stages.resources import plan_inference, plan_training
from pipeline.store.space import UNDECIDED
from pipeline.store.storage import open_storage
from pipeline.store.store import Store


class DoctorResult(Result):
    ok: bool
    """False if there is a problem."""
    findings: list[Finding]

    def exit_status(self) -> int:
        return int(not self.ok)

    def summary(self) -> str:
        lines = [f"{one.level:8} {one.check:11} {one.describe()}" for one in self.findings]
        problems = sum(one.level == "problem" for one in self.findings)
        return "\n".join(
            [*lines, "", f"{counted(problems, 'problem')} to fix." if problems else "Ready."]
        )


@operation
def doctor(*, store: Location | None = None, encoder: str | None = None) -> DoctorResult:
    """Check FFmpeg, yt-dlp, the weights, the GPUs, the cluster and the store, and say what to fix.

    Args:
        store: A folder or an s3:// prefix. It need not exist yet.
        encoder: Default: the store's, or OpenAI's CLIP ViT-B/16.
    """
    storage = open_storage(store) if store else None
    name: str | None = canonical_encoder_name(encoder or DEFAULT_ENCODER)
    digest, findings = None, []
    try:
        if store and (found := Store.find(store)) and found.space != UNDECIDED:
            name, digest = name if encoder else found.space.encoder, found.space.weights_digest
    except ActionmineError as error:
        fix = "For S3, check the credentials, the bucket and the endpoint."
        findings.append(Finding(check="store", level="problem", found=str(error), fix=fix))
        storage = None
    findings = examine(MachineChecks(storage, name, digest, needs_youtube=True)) + findings
    return DoctorResult(ok=all(one.level != "problem" for one in findings), findings=findings)


def require_healthy(checks: MachineChecks) -> None:
    say = session().reporter.say
    say("Checking the set-up before a long scrape.")
    findings = examine(checks)
    for finding in findings:
        if finding.level == "warning":
            say(f"Warning: {finding.describe()}")
    if problems := [finding.describe() for finding in findings if finding.level == "problem"]:
        raise ActionmineError("\n".join(["The scrape cannot start.", *problems]))


def examine(checks: MachineChecks) -> list[Finding]:
    cluster = session().cluster
    try:
        nodes = cluster.nodes()
        encoders, trainers = plan_inference(nodes, None, 2**31), plan_training(nodes, None)
        if checks.storage and (finding := check_store(checks.storage)).level == "problem":
            return [*examine(replace(checks, storage=None)), finding]
        if checks.storage:
            cluster.require_visible(checks.storage)
        # Beside GPUs, the other nodes only download.
        on_cpu_nodes = replace(checks, encoder=None) if encoders.gpus else checks
        by_node = cluster.run_on_each_node(checks, on_cpu_nodes)
    except ActionmineError as error:
        return [*checks(), Finding(check="cluster", level="problem", found=str(error))]
    places: dict[Finding, list[str]] = defaultdict(list)
    for node, findings in by_node.items():
        for finding in findings:
            places[finding] += [node] * (len(by_node) > 1)
    found = (
        f"{sum(node.cpus for node in nodes):g} CPUs and "
        f"{counted(sum(node.gpus for node in nodes), 'GPU')} on {counted(len(nodes), 'node')}: "
        f"{encoders.describe()} to encode, {trainers.describe()} to train."
    )
    merged = [one.model_copy(update={"nodes": tuple(where)}) for one, where in places.items()]
    return [*merged, Finding(check="cluster", level="ok", found=found)]
