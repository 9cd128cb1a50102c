# torch's wheels bring the CUDA libraries, so the host needs only NVIDIA's driver and toolkit.
FROM python:3.14-slim

ARG UID=1000
RUN useradd --create-home --uid "${UID}" mmvid && install -d -o mmvid /workspace
USER ${UID}
ENV HOME=/home/mmvid \
    PATH=/home/mmvid/venv/bin:$PATH \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

COPY --chown=mmvid . /home/mmvid/source
# mmengine asks for the desktop build of OpenCV, which needs libraries that this image lacks.
# hadolint ignore=DL3013
RUN python -m venv "$HOME/venv" \
    && pip install --no-cache-dir "$HOME/source" \
    && pip uninstall -y opencv-python \
    && pip install --no-cache-dir opencv-python-headless \
    && mmvid doctor

WORKDIR /workspace
CMD ["mmvid", "--help"]
