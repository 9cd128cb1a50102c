"""The usual way to track objects in a video: a detector on every frame, a tracker, and drawing.

python benchmarks/usual_loop.py VIDEO OUT

It uses transformers, trackers and supervision, and nothing of mmvid. It writes video.mp4 and
result.json in OUT. `headline.py` times it.
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import supervision as sv
import torch
from trackers import OCSORTTracker
from transformers import AutoImageProcessor, AutoModelForObjectDetection

SCORE_THRESHOLD = 0.1  # trackers use weak boxes too
NMS_IOU = 0.6  # DETR often puts several boxes on one object
SHORT_SIDES = 320, 400  # as in mmvid's default model


class Detector:
    def __init__(self, name: str, device: str) -> None:
        self.processor, self.device = AutoImageProcessor.from_pretrained(name), device
        self.model = AutoModelForObjectDetection.from_pretrained(name).eval().to(device)

    @torch.inference_mode()
    def __call__(self, frame) -> sv.Detections:
        short_side = min(max(min(frame.shape[:2]), SHORT_SIDES[0]), SHORT_SIDES[1])
        inputs = self.processor(
            cv2.cvtColor(frame, cv2.COLOR_BGR2RGB),
            size=dict(shortest_edge=short_side, longest_edge=1333),
            return_tensors="pt",
        )
        outputs = self.model(**inputs.to(self.device))
        found = self.processor.post_process_object_detection(
            outputs, SCORE_THRESHOLD, [frame.shape[:2]]
        )
        detections = sv.Detections.from_transformers(found[0], self.model.config.id2label)
        return detections.with_nms(NMS_IOU)


def as_lists(detections: sv.Detections) -> dict:
    ids = detections.tracker_id
    return dict(
        names=list(detections.data.get("class_name", [])),
        boxes=detections.xyxy.tolist(),
        scores=detections.confidence.tolist() if len(detections) else [],
        tracks=[] if ids is None else ids.tolist(),
    )


def track(detect: Detector, video: str, out: Path) -> dict:
    info = sv.VideoInfo.from_video_path(video)
    tracker = OCSORTTracker(frame_rate=info.fps)
    boxes, labels, traces = sv.BoxAnnotator(), sv.LabelAnnotator(), sv.TraceAnnotator()
    detected, tracked = [], []
    with sv.VideoSink(str(out / "video.mp4"), info) as sink:
        for frame in sv.get_video_frames_generator(video):
            detections = detect(frame)
            detected.append(as_lists(detections))
            detections = tracker.update(detections)
            detections = detections[detections.tracker_id >= 0]
            tracked.append(as_lists(detections))
            for annotator in (boxes, labels, traces):
                frame = annotator.annotate(frame, detections)
            sink.write_frame(frame)
    return dict(detected=detected, tracked=tracked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--detect-only", action="store_true", help="no tracker and no video")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    detect = Detector(args.model, args.device)
    began = time.perf_counter()
    if args.detect_only:
        frames = sv.get_video_frames_generator(args.video)
        result = dict(detected=[as_lists(detect(frame)) for frame in frames])
    else:
        result = track(detect, args.video, args.out)
    result["seconds"] = time.perf_counter() - began
    (args.out / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
