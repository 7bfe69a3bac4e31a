"""The token table of any language model, by its name on the Hugging Face hub or by its folder."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ...base.lazy import lazy
from ...errors import StorageError, require
from ...measures import Array
from ...storage import Bundle
from .vectors import sound_vectors
from .wordpiece import LONGEST_WORD, PieceTable, fetch

_FILES = ("tokenizer.json", "model.safetensors")

_TABLE = re.compile(
    r"(?:.*\.)?(?:word_embeddings|tok_embeddings|embed_tokens|wte|shared|embedding)\.weight|embeddings"
)
"""What BERT and its kin, GPT-2, Llama, T5 and static models call their token table."""

_FILE_SUFFIXES = (".bin", ".gz", ".txt", ".vec", ".kv", ".model", ".npy", ".zip", ".csv", ".tsv")


class ModelTable(PieceTable):
    """Words are spelt by the model's own tokenizer, which is kept beside the vectors."""

    name = "model"

    @lazy
    def _tokenizer(self) -> Any:
        tokenizers, text = require("tokenizers", "models"), self.bundle["tokenizer"].tobytes()
        try:
            tokenizer = tokenizers.Tokenizer.from_str(text.decode())
            if hasattr(tokenizer, "compile"):  # from version 1
                tokenizer = tokenizer.compile()
            if max(tokenizer.get_vocab().values()) >= self.size:
                raise ValueError(f"it has more tokens than the {self.size:,} vectors")
        except Exception as error:  # the library raises nothing more specific
            raise StorageError(
                f"the tokenizer is damaged, or too new for this version of it: {error}"
            ) from error
        return tokenizer

    @lazy
    def rows(self) -> dict[str, int]:
        return dict(sorted(self._tokenizer.get_vocab().items(), key=lambda entry: entry[1]))

    def spellings(self, words: list[str]) -> tuple[Array, Array]:
        pieces: list[int] = []
        stops = []
        for word in words:
            own, whole = self._spelling(word)
            pieces += own
            stops.append((len(pieces), not whole))
        return np.array(pieces, np.int64), np.array(stops, np.int64).reshape(-1, 2)

    def _spelling(self, word: str) -> tuple[list[int], bool]:
        """Pieces without text are left out: the mark for the start of a word, and that for unknown."""
        if len(word) > LONGEST_WORD or not word.isprintable():
            return [], False
        pieces = self._tokenizer.encode(f" {word}", add_special_tokens=False).ids
        texts = [self._tokenizer.decode([piece]).strip() for piece in pieces]
        kept = [piece for piece, text in zip(pieces, texts, strict=True) if text]
        return kept, len(kept) == 1 and word in texts


def is_model(source: str | os.PathLike[str]) -> bool:
    """Whether `source` is a folder, or reads as owner/model and not as the path of a file that is missing."""
    path = Path(source)
    if path.exists() or not isinstance(source, str):
        return path.is_dir()
    named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII)
    return bool(named) and not path.parent.exists() and path.suffix.lower() not in _FILE_SUFFIXES


def model_table(source: str | os.PathLike[str]) -> ModelTable:
    tokenizer, weights = (_file(source, name) for name in _FILES)
    try:
        settings = json.loads(tokenizer.read_bytes()) | {"padding": None, "truncation": None}
        text = json.dumps(settings, ensure_ascii=False, separators=(",", ":"))
        arrays = {
            "tokenizer": np.frombuffer(bytearray(text, "utf-8"), np.uint8),
            "vectors": _token_table(weights),
        }
        table = ModelTable(Bundle(arrays))
        table.spellings(["word"])
    except (StorageError, TypeError, ValueError) as error:
        raise ValueError(f"the model in {weights.parent} cannot be used: {error}") from error
    return table


def _file(source: str | os.PathLike[str], name: str) -> Path:
    if not Path(source).is_dir():
        return fetch(str(source), name)
    if not (path := Path(source, name)).is_file():
        raise FileNotFoundError(f"{path} is missing; the folder of a model must have {' and '.join(_FILES)}")
    return path


def _token_table(weights: Path) -> Array:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(weights, "numpy") as tensors:
            for name in filter(_TABLE.fullmatch, tensors.keys()):
                about = tensors.get_slice(name)
                if about.get_dtype() == "BF16" or len(about.get_shape()) != 2:
                    raise ValueError(f"{name} is {about.get_dtype()} of shape {about.get_shape()}")
                return sound_vectors(tensors.get_tensor(name).astype(np.float32, copy=False))
    except SafetensorError as error:
        raise ValueError(f"{weights.name} is damaged ({error})") from error
    raise ValueError(f"{weights.name} has no table of token vectors")
