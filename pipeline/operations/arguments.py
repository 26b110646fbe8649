"""Types of arguments that several operations take."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from pydantic import AfterValidator, BeforeValidator, Field

from pipeline.video.failures import Reason


def as_list(value: object) -> object:
    return [value] if isinstance(value, str | Path | float) else value


File = Annotated[Path, AfterValidator(Path.expanduser)]
Files = Annotated[list[File], BeforeValidator(as_list), Field(min_length=1)]
Location = str | Path
Locations = Annotated[list[Location], BeforeValidator(as_list)]
Texts = Annotated[list[str], BeforeValidator(as_list)]
Count = Annotated[int, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Score = Annotated[float, Field(ge=0, le=1)]
Threshold = Score | Literal["auto"]
Percentage = Annotated[str, Field(pattern=r"^\d{1,9}(\.\d+)?%$")]
Precision = Literal["auto", "float32"]
Retries = Annotated[list[Reason], BeforeValidator(as_list)]
Words = Annotated[str, Parameter(allow_leading_hyphen=True)]
