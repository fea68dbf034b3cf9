# See docs/containers.md.
FROM python:3.13-slim AS build
# As in: docker build --build-arg EXTRAS=text,postgres .
ARG EXTRAS=""
COPY . /src
RUN python3 -m venv /opt/doorkeep \
    && /opt/doorkeep/bin/pip install --no-cache-dir --only-binary :all: "/src${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/doorkeep --shell /usr/sbin/nologin doorkeep \
    && install --directory --owner doorkeep --group doorkeep --mode 700 /var/lib/doorkeep
COPY --from=build /opt/doorkeep /opt/doorkeep
ENV PATH=/opt/doorkeep/bin:$PATH
ENV DOORKEEP_INSTANCE=/var/lib/doorkeep
ENV HF_HOME=/var/lib/doorkeep/cache/huggingface
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/doorkeep
VOLUME /var/lib/doorkeep
EXPOSE 8000
ENTRYPOINT ["doorkeep"]
CMD ["serve", "--host", "0.0.0.0"]
