"""Other ways to answer questions. Each is built from raw texts on one thread, and gives their positions."""

import re

import numpy as np
from xxhash import xxh3_64_hexdigest

from . import harness


class Bm25s:
    """BM25 on its numba back end, with its stop words and Snowball stems. Chinese goes by characters."""

    def __init__(self, texts, language="english", stems=True):
        import bm25s
        import Stemmer

        chinese = language == "chinese"
        self._tokenizer = bm25s.tokenization.Tokenizer(
            splitter=r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+" if chinese else r"(?u)\b\w\w+\b",
            stopwords=None if chinese else language,
            stemmer=Stemmer.Stemmer(language) if stems and not chinese else None,
        )
        self._index = bm25s.BM25(backend="numba")
        self._index.index(
            self._tokenizer.tokenize(texts, return_as="tuple", show_progress=False), show_progress=False
        )

    def search(self, question, k=10):
        return self.search_many([question], k)[0]

    def search_many(self, questions, k=10):
        words = self._tokenizer.tokenize(questions, update_vocab=False, show_progress=False)
        return self._index.retrieve(words, k=k, show_progress=False, n_threads=1).documents


class Tantivy:
    """BM25 with block-max WAND, in one segment, with its English stop words and stems."""

    def __init__(self, texts):
        import tantivy

        builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
        builder = builder.filter(tantivy.Filter.stopword("english")).filter(tantivy.Filter.stemmer("english"))
        schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="stems", index_option="freq")
        self._index = tantivy.Index(schema.build())
        self._index.register_tokenizer("stems", builder.build())
        writer = self._index.writer(heap_size=2_000_000_000, num_threads=1)
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()
        self._searcher = self._index.searcher()
        assert self._searcher.num_segments == 1  # so a document's number is its position

    def search(self, question, k=10):
        query = self._index.parse_query(re.sub(r"\W+", " ", question.lower()), ["text"])
        return [address.doc for _, address in self._searcher.search(query, k, count=False).hits]


class SentenceModel:
    """all-MiniLM-L6-v2 in ONNX Runtime, at 8 bits: the mean over a text's first 256 tokens, at length 1."""

    def __init__(self):
        import onnxruntime
        import tokenizers
        from huggingface_hub import hf_hub_download

        name, options = "Xenova/all-MiniLM-L6-v2", onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            hf_hub_download(name, "onnx/model_quantized.onnx"), options
        )
        tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()

    def vector(self, text):
        *ids, end = self._tokenizer.encode(text).ids
        ids = np.array([[*ids[:255], end]])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    def vectors(self, texts):
        digest = xxh3_64_hexdigest("\0".join(texts).encode())
        return harness.cached(f"sentences-{digest}", lambda: [self.vector(text) for text in texts])
