# From the repository's root: docker build -f deploy/Dockerfile -t actionmine .
# The base image is enough, since torch's wheels bring the CUDA libraries.
FROM nvidia/cuda:13.0.2-base-ubuntu24.04

# KubeRay's health probes may use wget.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates ffmpeg python3-venv wget \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv \
    && useradd --create-home --uid 10001 actionmine

WORKDIR /app
ENV PATH=/app/.venv/bin:$PATH:/opt/uv/bin UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never

# The dependencies get a layer of their own: they are gigabytes, and change less often.
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --extra nvdec --no-install-project
COPY actionmine actionmine
COPY localizer localizer
COPY pipeline pipeline
COPY jobs jobs
RUN uv sync --frozen --no-dev --extra nvdec --no-editable

USER 10001
ENV HOME=/home/actionmine RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
CMD ["actionmine", "--help"]
