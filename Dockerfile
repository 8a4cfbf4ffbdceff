FROM python:3.11-slim AS build
# "local" adds the model that runs on the CPU: docker build --build-arg EXTRAS=local .
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/forktale \
 && /opt/forktale/bin/pip install --no-cache-dir --constraint requirements.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/forktale forktale \
 && install -d -o forktale -g forktale -m 700 /var/lib/forktale
COPY --from=build /opt/forktale /opt/forktale
ENV PATH=/opt/forktale/bin:$PATH
USER 10001
# The config, the database and downloaded models all live here.
WORKDIR /var/lib/forktale
VOLUME /var/lib/forktale
ENTRYPOINT ["forktale"]
CMD ["run"]
