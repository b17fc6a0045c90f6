"""Export pretrained models from Hugging Face, each with one typical input.

    python -m benchmarks.pretrained FOLDER photo.jpg speech.wav

Writes NAME.onnx and NAME.npz, for `python -m benchmarks.precision accuracy FOLDER NAME`. Needs
torch, transformers, timm, Pillow and SciPy.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from scipy import signal
from scipy.io import wavfile

SENTENCES = [
    "The ferry leaves the harbour at seven, and reaches the island shortly before noon.",
    "Nobody had told her that the library would be closed.",
    "Prices rose by 3.4 percent in 2019, the most in a decade, while wages hardly moved at all.",
    "Thanks!",
]
FAR_POSITION = 2000  # FP16 holds no odd number above 2048


class Exported(torch.nn.Module):
    """Takes the inputs by position, and returns the chosen outputs."""

    def __init__(self, model, inputs, outputs):
        super().__init__()
        self.model, self.inputs, self.outputs = model, list(inputs), outputs

    def forward(self, *arrays):
        result = self.model(**dict(zip(self.inputs, arrays)))
        return tuple(result[name] for name in self.outputs)


def load(kind, repository, **options):
    model = kind.from_pretrained(repository, dtype=torch.float32, attn_implementation="eager")
    model.config.update(options)
    return model


def decoder(repository):
    ids = transformers.AutoTokenizer.from_pretrained(repository)(" ".join(SENTENCES)).input_ids
    positions = FAR_POSITION + np.arange(len(ids))
    feeds = {"input_ids": np.int64([ids]), "position_ids": positions[None]}
    feeds["attention_mask"] = np.ones_like(feeds["input_ids"])
    return load(transformers.AutoModelForCausalLM, repository, use_cache=False), feeds, ["logits"]


def encoder(repository):
    tokens = transformers.AutoTokenizer.from_pretrained(repository)(SENTENCES, padding=True)
    feeds = {name: np.int64(tokens[name]) for name in ("input_ids", "attention_mask")}
    return load(transformers.AutoModelForTextEncoding, repository), feeds, ["last_hidden_state"]


def detector(repository, photo):
    pixels = np.asarray(Image.open(photo).convert("RGB").resize((512, 512))) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    feeds = {"pixel_values": np.float32([pixels.transpose(2, 0, 1)])}
    model = load(transformers.AutoModelForObjectDetection, repository)
    return model, feeds, ["logits", "pred_boxes"]


def speech(repository, recording):
    rate, samples = wavfile.read(recording)
    samples = signal.resample_poly(samples / np.abs(samples).max(), 16000, rate)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(repository)
    features = torch.tensor(extractor(samples, sampling_rate=16000).input_features)
    model = load(transformers.AutoModelForSpeechSeq2Seq, repository, use_cache=False)
    ids = model.generate(features, language="en", return_dict_in_generate=True).sequences
    feeds = {"input_features": features.numpy(), "decoder_input_ids": ids.numpy()}
    feeds["decoder_attention_mask"] = np.ones_like(ids)
    return model, feeds, ["logits", "encoder_last_hidden_state"]


def export(path, model, feeds, outputs):
    torch.onnx.export(
        Exported(model, feeds, outputs).eval(),
        tuple(map(torch.from_numpy, feeds.values())),
        str(path.with_suffix(".onnx")),
        input_names=list(feeds),
        output_names=outputs,
        opset_version=17,
        dynamo=False,
    )
    np.savez(path.with_suffix(".npz"), **feeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "photo", "recording"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", action="append", metavar="NAME")
    args = parser.parse_args()
    cases = {
        "pythia": (decoder, "EleutherAI/pythia-14m"),
        "smollm2": (decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
        "minilm": (encoder, "sentence-transformers/all-MiniLM-L6-v2"),
        "flan-t5": (encoder, "google/flan-t5-small"),
        "detr": (detector, "facebook/detr-resnet-50", args.photo),
        "whisper": (speech, "openai/whisper-tiny", args.recording),
    }
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.only or cases:
        make, *arguments = cases[name]
        export(args.folder / name, *make(*arguments))


if __name__ == "__main__":
    main()
