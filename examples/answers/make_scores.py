"""Write scores.jsonl from distilbert/distilbert-base-cased-distilled-squad (Apache licence 2.0).

Needs `pip install torch transformers`, and downloads the model.
"""

import json
from pathlib import Path

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

MODEL = "distilbert/distilbert-base-cased-distilled-squad"
PASSAGE = "The Sydney Harbour Bridge opened in March 1932, after eight years of work."
QUESTIONS = ["When did the bridge open?", "How long did it take to build?", "What opened?"]
WIDTH = 5


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForQuestionAnswering.from_pretrained(MODEL).eval()
    with Path(__file__).with_name("scores.jsonl").open("w", encoding="utf-8") as file:
        for question in QUESTIONS:
            tokens = tokenizer(question, PASSAGE, return_offsets_mapping=True, return_tensors="pt")
            offsets = tokens.pop("offset_mapping")[0].tolist()
            mask = [text == 1 for text in tokens.sequence_ids()]
            logits = model(**tokens)
            starts, ends = (
                each[0].double().masked_fill(~torch.tensor(mask), -torch.inf).softmax(0)
                for each in (logits.start_logits, logits.end_logits)
            )
            pairs = starts[:, None] * torch.nn.functional.pad(ends, (0, WIDTH - 1)).unfold(0, WIDTH, 1)
            record = {"question": question, "passage": PASSAGE, "mask": mask, "offsets": offsets}
            print(json.dumps(record | {"scores": pairs[..., None].round(decimals=4).tolist()}), file=file)


if __name__ == "__main__":
    main()
