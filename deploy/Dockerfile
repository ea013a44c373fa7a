# From the top of the checkout: docker build -f deploy/Dockerfile -t headrace:0.1.0 .
FROM python:3.11-slim AS build
# Further packages, such as s3fs for an archive on S3, or your own EPL functions.
ARG EXTRA_PACKAGES=""
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/headrace \
    && pip --python /opt/headrace/bin/python install --no-cache-dir --constraint constraints.txt . $EXTRA_PACKAGES

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/headrace --create-home --skel /dev/null headrace
COPY --from=build /opt/headrace /opt/headrace
ENV PATH=/opt/headrace/bin:$PATH
USER 10001:10001
WORKDIR /var/lib/headrace
ENTRYPOINT ["headrace"]
CMD ["--help"]
