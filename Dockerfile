FROM python:3.11-slim AS build
RUN python -m venv /opt/solvi
WORKDIR /source
COPY . .
RUN /opt/solvi/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/solvi /opt/solvi
RUN useradd --create-home --uid 10001 solvi && install -d -o solvi -m 700 /data
USER 10001
WORKDIR /data
# A SQLite workspace, the signing key and downloaded models all go to the volume.
ENV PATH=/opt/solvi/bin:$PATH HOME=/home/solvi PYTHONUNBUFFERED=1 \
    SOLVI_WORKSPACE=/data/workspace XDG_STATE_HOME=/data/state XDG_CACHE_HOME=/data/cache
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["solvi-workbench"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
