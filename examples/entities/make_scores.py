"""Write scores.jsonl: a padded batch as dslim/bert-base-NER (MIT licence) and its tokeniser give it.

Needs `pip install torch transformers`, and downloads the model.
"""

import json
from pathlib import Path

from transformers import AutoModelForTokenClassification, AutoTokenizer

MODEL = "dslim/bert-base-NER"
TEXTS = [
    "Amundsen sailed the Gjøa from Kristiania to Nome.",
    "Professor van der Berg teaches history in The Hague.",
    "The Duke of Wellington Memorial Cup went to Leeds.",
    "Nobody came.",
]


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForTokenClassification.from_pretrained(MODEL).eval()
    batch = tokenizer(TEXTS, padding=True, return_offsets_mapping=True, return_tensors="pt")
    offsets = batch.pop("offset_mapping").tolist()
    logits = model(**batch).logits.double().round(decimals=2).tolist()

    with Path(__file__).with_name("scores.jsonl").open("w", encoding="utf-8") as file:
        for row, text in enumerate(TEXTS):
            record = {"text": text, "word_ids": batch.word_ids(row), "offsets": offsets[row], "scores": logits[row]}
            print(json.dumps(record, ensure_ascii=False), file=file)


if __name__ == "__main__":
    main()
