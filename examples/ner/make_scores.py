"""Write scores.csv and config.json: the logits of dslim/bert-base-NER (MIT licence) for each word of some sentences.

Needs `pip install torch transformers`, and downloads the model.
"""

import csv
import json
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

MODEL = "dslim/bert-base-NER"
SENTENCES = [
    "Maria Okafor flew from Lisbon to New York on Monday .",
    "The European Space Agency opened an office near Lake Geneva .",
    "Nobody came to the meeting .",
    "Tomas Lindqvist of Northwind Traders praised the Swedish team .",
    "She studied at the University of Cape Town Graduate School of Business .",
    "They sang Songs of the Old Danube at the Vienna Winter Festival .",
    "The bridge was named after Saint John of the Cross .",
    "He joined the 3rd Highland Light Infantry Brigade in Glasgow .",
    "Our ferry , the Spirit of Tasmania , left Port Melbourne late .",
    "The album Letters from Anna Marie was recorded at Abbey Road Studios .",
    "Fans of the Battle of Hastings Society met at King Harold Inn .",
    "Professor van der Berg teaches Ancient Greek history in The Hague .",
    "The Duke of Wellington Memorial Cup went to Leeds .",
    "We took the Trans Siberian Railway to Ulan Ude .",
]


def main() -> None:
    folder = Path(__file__).parent
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForTokenClassification.from_pretrained(MODEL).eval()
    id2label = dict(sorted(model.config.id2label.items()))
    (folder / "config.json").write_text(json.dumps({"id2label": id2label}, indent=2) + "\n")

    with (folder / "scores.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["sentence", "position", "word", *id2label.values()])
        for number, sentence in enumerate(SENTENCES, 1):
            words = sentence.split()
            tokens = tokenizer(words, is_split_into_words=True, return_tensors="pt")
            with torch.no_grad():
                logits = model(**tokens).logits[0]
            for position, word in enumerate(words):
                first_piece = tokens.word_ids().index(position)  # the model was trained on a word's first piece
                writer.writerow([number, position, word, *(f"{x:.3f}" for x in logits[first_piece].tolist())])


if __name__ == "__main__":
    main()
