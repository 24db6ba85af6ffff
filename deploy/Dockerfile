# From the repository's root: docker build -f deploy/Dockerfile -t spep .
FROM python:3.15-slim AS base
# Numba files compiled code under the CPU's name. A generic build serves on any host.
ENV NUMBA_CPU_NAME=generic PATH=/opt/spep/bin:$PATH

FROM base AS build
# Optional parts, such as --build-arg EXTRAS=[avro]
ARG EXTRAS=
WORKDIR /src
COPY pyproject.toml README.md LICENSE deploy/constraints.txt ./
COPY worker worker
RUN python -m venv --without-pip /opt/spep
RUN /usr/local/bin/python -m pip --python /opt/spep/bin/python install --no-cache-dir -c constraints.txt ".${EXTRAS}"
RUN rm -r /opt/spep/lib/python*/site-packages/numba/tests /opt/spep/lib/python*/site-packages/numba/cuda/tests
RUN python -m spep.api.kernels

FROM base
COPY --from=build /opt/spep /opt/spep
ENV HOME=/nonexistent SPEP_METRICS_HOST=0.0.0.0 SPEP_METRICS_PORT=9730
USER 65532:65532
EXPOSE 9730
ENTRYPOINT ["spep"]
CMD ["run"]
