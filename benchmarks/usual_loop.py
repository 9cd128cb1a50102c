"""The usual way to track objects in a video: a detector on every frame, a tracker, and drawing.

python benchmarks/usual_loop.py VIDEO OUT

It uses transformers, trackers and supervision, and nothing of mmvid. It writes the video to OUT,
with the boxes before and after tracking, and prints the seconds that the loop took. `headline.py`
runs it.
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import supervision as sv
import torch
from trackers import OCSORTTracker
from transformers import AutoImageProcessor, AutoModelForObjectDetection, logging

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


def as_line(frame: int, found: sv.Detections) -> str:
    """The frame's line of a detections.jsonl, so that mmvid can score it."""
    rows = [
        dict(label=int(label), name=data["class_name"], score=float(score), xyxy=box.tolist())
        | ({} if track is None else dict(track=int(track)))
        for box, _, score, label, track, data in found
    ]
    return json.dumps(dict(frame=frame, time=0, detections=rows)) + "\n"


def track(detect: Detector, video: str, out: Path) -> None:
    info = sv.VideoInfo.from_video_path(video)
    tracker = OCSORTTracker(frame_rate=info.fps)
    annotators = sv.BoxAnnotator(), sv.LabelAnnotator(), sv.TraceAnnotator()
    detected, tracked = [], []
    with sv.VideoSink(str(out / "video.mp4"), info) as sink:
        for number, frame in enumerate(sv.get_video_frames_generator(video)):
            found = detect(frame)
            detected.append(as_line(number, found))
            found = tracker.update(found)
            found = found[found.tracker_id >= 0]
            tracked.append(as_line(number, found))
            for annotator in annotators:
                frame = annotator.annotate(frame, found)
            sink.write_frame(frame)
    (out / "untracked.jsonl").write_text("".join(detected))
    (out / "detections.jsonl").write_text("".join(tracked))


def infer(detect: Detector, video: str, out: Path) -> None:
    frames = enumerate(sv.get_video_frames_generator(video))
    lines = [as_line(number, detect(frame)) for number, frame in frames]
    (out / "detections.jsonl").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--detect-only", action="store_true", help="no tracker and no video")
    args = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    args.out.mkdir(parents=True, exist_ok=True)
    detect = Detector(args.model, args.device)
    began = time.perf_counter()
    (infer if args.detect_only else track)(detect, args.video, args.out)
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()
