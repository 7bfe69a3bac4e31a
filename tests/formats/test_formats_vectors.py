import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors

from tswindex.formats import vectors as module
from tswindex.formats.files import FormatError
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
        ("v.bin", b"\xba\x16O/\x0c\0\0\0", "give the .vec file"),
        ("v.txt.gz", gzip.compress(b"a 1 2\n" * 99, mtime=0)[:-9], "cut short"),
    ],
)
def test_faults_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FormatError, match=message):
        read_vectors(tmp_path / name)
