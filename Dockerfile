FROM python:3.11-slim-bookworm AS build

# Add `baselines` to have workers run the torch and fastjet benchmarks. It adds several GB.
ARG EXTRAS=postgres,s3,readers
WORKDIR /source
COPY . .
RUN python -m venv /opt/caloarena \
    && /opt/caloarena/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --create-home caloarena && install -d -o caloarena -g caloarena -m 700 /data
COPY --from=build /opt/caloarena /opt/caloarena
# The installed code is read-only, so compiled kernels are kept in the volume.
ENV PATH=/opt/caloarena/bin:$PATH \
    CALOARENA_HOME=/data \
    CALOARENA_HOST=0.0.0.0 \
    CALOARENA_PORT=8000 \
    NUMBA_CACHE_DIR=/data/kernels \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["caloarena", "serve"]
