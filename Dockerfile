# The full image has the compiler that the compiled walker needs.
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml setup.py MANIFEST.in constraints.txt README.md ./
COPY examples examples
COPY treespec_core treespec_core
COPY treespec_dagster treespec_dagster
RUN python -m venv /venv \
    && /venv/bin/pip install --no-cache-dir -c constraints.txt '.[celery,s3,postgres,duckdb,opensearch,delta,iceberg,kubernetes]'

FROM python:3.11-slim-bookworm
RUN useradd --uid 1000 --create-home treespec \
    && install -d -o treespec -g treespec /out
COPY --from=build /venv /venv
# Dagster writes to its home folder even when nothing is stored there.
COPY --chown=treespec deploy /deploy
ENV PATH=/venv/bin:$PATH
USER treespec
WORKDIR /home/treespec
CMD ["treespec", "--help"]
