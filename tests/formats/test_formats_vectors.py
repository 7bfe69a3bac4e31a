import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors

from tswindex.formats import vectors as module
from tswindex.formats.errors import FormatError
from tswindex.formats.vectors import read_vectors


def assert_same(path, expected):
    words, vectors = read_vectors(path)
    assert words == expected.index_to_key
    assert vectors.dtype == np.float32
    np.testing.assert_array_equal(vectors, expected.vectors)


@pytest.mark.parametrize(
    "name",
    [
        "word2vec_text.txt",
        "word2vec_binary.bin",
        "word2vec_pair.txt",
        "word2vec_pair.bin",
        "glove.txt",
        "fasttext_lee.vec",
        "fasttext_crime-and-punishment.vec",
    ],
)
def test_real_files_read_as_in_gensim(data, name):
    path = data / "formats" / name
    options = {"binary": name.endswith(".bin"), "no_header": name == "glove.txt"}
    assert_same(path, KeyedVectors.load_word2vec_format(path, **options))


@pytest.mark.parametrize("name", ["v.txt", "v.vec.gz", "v.bin", "v.bin.gz", "glove.txt"])
def test_what_gensim_writes_is_read_across_blocks(tmp_path, rng, monkeypatch, name):
    monkeypatch.setattr(module, "_BLOCK_LINES", 7)
    monkeypatch.setattr(module, "_BLOCK_BYTES", 101)
    expected = KeyedVectors(5)
    words = ["#", "12", "nan", "naïve", "退款", "a\u00a0b", *(f"w{i}" for i in range(50))]
    expected.add_vectors(words, rng.normal(size=(len(words), 5)))
    expected.save_word2vec_format(
        str(tmp_path / name), binary=".bin" in name, write_header="glove" not in name
    )
    assert_same(tmp_path / name, expected)


def test_binary_records_may_end_in_a_newline(tmp_path):
    values = np.float32([[1, 2], [3, 4]])
    (tmp_path / "v.bin").write_bytes(b"2 2\na %b\nb %b\n" % (values[0].tobytes(), values[1].tobytes()))
    words, vectors = read_vectors(tmp_path / "v.bin")
    assert (words, vectors.tolist()) == (["a", "b"], values.tolist())


def test_a_word_may_have_a_space_where_its_end_is_certain(tmp_path):
    words, values = ["cat", "route 66", "dog"], np.float32([[1, 0], [1, 1], [3, 4]])
    records = [b"%b %b" % (word.encode(), row.tobytes()) for word, row in zip(words, values, strict=True)]
    (tmp_path / "v.bin").write_bytes(b"\n".join([b"3 2", *records]))
    (tmp_path / "v.txt").write_text("3 2\ncat 1 0\nroute 66 1 1\ndog 3 4\n")
    for name in "v.bin", "v.txt":
        found, vectors = read_vectors(tmp_path / name)
        assert (found, vectors.tolist()) == (words, values.tolist())


def test_encodings(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"caf\xe9 1 2\n")
    assert read_vectors(tmp_path / "v.txt", "latin-1")[0] == ["café"]
    (tmp_path / "v.txt").write_bytes("я".encode() * 48 + b"\xd1 1 2\n")
    assert read_vectors(tmp_path / "v.txt")[0] == ["я" * 48 + "\ufffd"]
    for encoding in "utf-16", "unheard-of":
        with pytest.raises(ValueError, match=f"encoding is '{encoding}'"):
            read_vectors(tmp_path / "v.txt", encoding)


def test_spaces_in_words_repeats_and_windows_text(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"\xef\xbb\xbfa 1 2\r\n. . . 3 4\r\n\r\na 5 6\r\nb\t7\t8")
    words, vectors = read_vectors(tmp_path / "v.txt")
    assert (words, vectors.tolist()) == (["a", ". . .", "b"], [[1, 2], [3, 4], [7, 8]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"", "v.txt, line 1: expected"),
        ("v.txt", b"0 2\n", "no word vectors"),
        ("v.txt", b"a 1 2\n\nb 1\n", "line 3: expected a word and 2 numbers"),
        ("v.txt", b"a 1 2\nb 1 2 3\n", "line 2: expected a word and 2 numbers"),
        ("v.txt", b"2 2\na 1 2\nb 1 x\n", "line 3: could not convert"),
        ("v.txt", b"a 1 2\nb nan 1\n", "line 2: the vector of 'b' is not finite"),
        ("v.txt", b"a 1 2\nb 1e99 1\n", "line 2: the vector of 'b' is not finite"),
        ("v.txt", b"3 2\na 1 2\n", "announces 3 words, but the file holds 1"),
        ("v.bin", b"1 2\na \0\0\0\0\0", "middle of a vector"),
        ("v.bin", b"2 1\nvitamin c \0\0\x80?dog \0\0\x80?", "'vitamin'"),
        ("v.bin", b"2 1\na \0\0\x80?vitamin c \0\0\x80?", "'vitamin' goes on after a space"),
        ("v.txt", b"2 2\na 1 2\nb 0.5 1 2\n", "line 3: expected .* found 'b' and 3 more"),
        ("v.txt", b"a 1 2\ncaf\xe9 1 2\n", "after 'a', is not utf-8; give its encoding"),
        ("v.bin", b"\xba\x16O/\x0c\0\0\0", "give the .vec file"),
        ("v.txt.gz", gzip.compress(b"a 1 2\n" * 99, mtime=0)[:-9], "cut short"),
    ],
)
def test_faults_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FormatError, match=message):
        read_vectors(tmp_path / name)
