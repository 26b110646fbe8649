UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
BIN := .venv/bin

.PHONY: install demo test lint

install: $(UV)
	@command -v ffmpeg >/dev/null && command -v ffprobe >/dev/null || scripts/install-package ffmpeg
	$(UV) sync --frozen

demo: install
	$(BIN)/actionmine demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Without iproute2 or MinIO, the tests that need them are skipped and say so.
test: lint
	-@PATH="$$PATH:/usr/sbin" command -v ip >/dev/null || scripts/install-package iproute2
	-@command -v minio >/dev/null || $(MAKE) --no-print-directory .tools/minio/bin/minio
	PATH="$$PATH:/usr/sbin:$(CURDIR)/.tools/minio/bin" $(BIN)/pytest

.tools/uv/bin/uv:
	@python3 -c "import ensurepip" 2>/dev/null || scripts/install-package python3-venv
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

.tools/minio/bin/minio:
	$(if $(CONDA),$(CONDA) create --yes --quiet --prefix $(CURDIR)/.tools/minio \
		--override-channels --channel conda-forge minio-server, \
		@echo "The S3 tests need minio on the PATH or micromamba to install it.")
