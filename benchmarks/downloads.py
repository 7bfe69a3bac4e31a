"""The public corpora, from their origins on GitHub, for a machine without TSWINDEX_DATA.

The diagram sets have no entry: their origins hold pickles, or images in a RAR archive.
"""

import csv
import gzip
import io
import json
import re
from urllib.request import urlopen

COLLECTIONS = {
    "cacm": ("aoikonomidis/collection-retrieval", "data/cacm/cacm.all"),
    "cisi": ("Shakiba-Alipour/Information-Retrieval-on-CISI", "CISI.ALL"),
    "cran": ("Chetan-Prasad/IR-Lucene_Cran", "cran.all.1400"),
    "med": ("adaxu91/lucene-searching", "MED.ALL"),
}


def github(repository, path):
    with urlopen(f"https://raw.githubusercontent.com/{repository}/HEAD/{path}", timeout=60) as response:
        return response.read()


def newsgroups():
    from sklearn.datasets import fetch_20newsgroups

    posts = fetch_20newsgroups(subset="all", shuffle=False)
    return zip([posts.target_names[target] for target in posts.target], posts.data, strict=True)


def twitter():
    lines = github("mkusner/wmd", "all_twitter_by_line.txt").decode().splitlines()
    return [(label.strip('"'), text.strip()) for label, text in (line.split("\t", 1) for line in lines)]


def bbcsport():
    table = io.StringIO(github("jbesomi/texthero", "dataset/bbcsport.csv").decode())
    return [(row["topic"], row["text"].strip()) for row in csv.DictReader(table)]


def classic():
    """The title (.T) and abstract (.W) of each record (.I) of the four SMART collections."""
    for label, origin in COLLECTIONS.items():
        tags = "W" if label == "cran" else "TW"  # its abstracts begin with the title
        for record in re.split(r"(?m)^\.I \d+\s*$", github(*origin).decode("latin-1")):
            fields = re.split(r"(?m)^\.([A-Z])\s*$", record)[1:]
            texts = [text for tag, text in zip(fields[::2], fields[1::2], strict=True) if tag in tags]
            if words := " ".join(texts).split():
                yield label, " ".join(words)


def _corpus(documents):
    records = ({"id": str(n), "label": label, "text": text} for n, (label, text) in enumerate(documents))
    return gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode())


FILES = {
    "documents/20news.jsonl.gz": lambda: _corpus(newsgroups()),
    "documents/twitter.jsonl.gz": lambda: _corpus(twitter()),
    "documents/bbcsport.jsonl.gz": lambda: _corpus(bbcsport()),
    "documents/classic.jsonl.gz": lambda: _corpus(classic()),
    "documents/stop_words.txt": lambda: github("mkusner/wmd", "stop_words.txt"),
}
"""What gives the bytes of each file."""
