FROM python:3.11-slim
RUN useradd --create-home --uid 1000 user
COPY requirements.txt /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt
COPY . /srv/workbench
RUN pip install --no-cache-dir --no-deps /srv/workbench
USER user
WORKDIR /home/user
ENV SOLVI_HOST=0.0.0.0
EXPOSE 7860
CMD ["python", "/srv/workbench/app.py"]
