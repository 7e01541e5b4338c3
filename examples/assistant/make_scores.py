"""Generate requests to a voice assistant, train a model for each head, and write their scores for further requests.

Some songs are named after cities and days, and a quarter of the words are misheard, so the models are often unsure.
"""

import json
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

PHRASES = {
    "music": ["play song", "put on song", "i want song", "find song"],
    "travel": ["fly to city day", "i want to see city", "find a train to city", "put me on a flight to city"],
    "weather": ["rain in city day", "how cold is it day", "i want the forecast", "find the forecast for city"],
}
FILLERS = {
    "song": ["yesterday", "vienna", "new york", "friday", "purple rain", "cold water"],
    "city": ["vienna", "new york", "lagos", "la paz"],
    "day": ["today", "friday", "tomorrow"],
}
rng = np.random.default_rng(0)


def request():
    intent, words, tags = str(rng.choice(list(PHRASES))), [], []
    for word in rng.choice(PHRASES[intent]).split():
        filler = rng.choice(FILLERS.get(word, [word])).split()
        words += [each if rng.random() > 0.25 else "?" for each in filler]
        tags += [f"B-{word}", *[f"I-{word}"] * (len(filler) - 1)] if word in FILLERS else ["O"]
    return intent, words, tags


def bag(words):
    return dict.fromkeys(words, 1)


def windows(words):
    padded = ["", *words, ""]
    return [{"before": padded[i], "word": word, "after": padded[i + 2]} for i, word in enumerate(words)]


def trained(features, truth):
    return make_pipeline(DictVectorizer(), LogisticRegression(C=20, max_iter=500)).fit(features, truth)


intents, texts, tagged = zip(*(request() for _ in range(4000)), strict=True)
classifier = trained(list(map(bag, texts)), intents)
tagger = trained([each for words in texts for each in windows(words)], [tag for tags in tagged for tag in tags])

with Path(__file__).with_name("scores.jsonl").open("w") as file:
    for intent, words, tags in (request() for _ in range(150)):
        row = {
            "text": " ".join(words),
            "intent": classifier.predict_log_proba([bag(words)])[0].round(3).tolist(),
            "slots": tagger.predict_log_proba(windows(words)).round(3).tolist(),
            "intent_truth": intent,
            "slots_truth": tags,
        }
        print(json.dumps(row, separators=(",", ":")), file=file)
