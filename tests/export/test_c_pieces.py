import codecs
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fewrisk.export import c_text
from fewrisk.export.builder import GraphBuilder
from fewrisk.export.c_budget import onnx_footprint
from fewrisk.export.c_graph import translate
from fewrisk.export.c_memory import share

seeded = settings(derandomize=True, database=None, deadline=None)
texts = st.text(st.characters(codec="utf-8") | st.sampled_from('*/?\\"\n_ 0a-'))


@seeded
@given(texts)
def test_text_stays_text(text):
    literal = c_text.string(text)[1:-1]
    assert re.fullmatch(r'([^"\\?\n]|\\[0-7]{3})*', literal)
    assert codecs.escape_decode(literal.encode("ascii"))[0] == text.encode()
    assert not re.search(r"\*/|/\*|\?\?|[\n\r]", c_text.comment(text))


@seeded
@given(st.lists(texts | st.sampled_from(["a b", "a-b", "A_B", "a_b__1", "", "__0"]), unique=True))
def test_identifiers_are_valid_and_distinct(names):
    words = c_text.identifiers(names)
    assert len(set(words)) == len(names)
    assert all(re.fullmatch("[A-Z0-9_]+", word) for word in words)


def test_identifiers_keep_what_tells_names_apart():
    names = ["Größe", "<5", ">5", "-1", "1", "0-10"]
    words = ["GROSSE", "LT_5", "GT_5", "MINUS_1", "1", "0_10"]
    assert c_text.identifiers(names) == words


def test_no_identifier_means_another_name_in_the_next_export():
    names = ["脈拍", "血圧", "Пульс 1", "Давление 1", "a b", "a.b", "a-b"]
    meanings = {}
    for kept in (names, names[::-1], names[1:], names[:3], names[3:]):
        for word, name in zip(c_text.identifiers(kept), kept, strict=True):
            assert meanings.setdefault(word, name) == name


@seeded
@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_numbers_are_exact_float_literals(value):
    literal = c_text.number(value)
    assert re.fullmatch(r"-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)f", literal)
    assert np.float32(literal[:-1]) == value


@seeded
@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_buffers_alive_together_never_overlap(specs):
    sizes = {str(at): size for at, (size, *_) in enumerate(specs)}
    calls = [[str(at) for at, spec in enumerate(specs) if step in spec[1:]] for step in range(10)]
    offsets, pool = share(sizes, calls)
    for step in range(10):
        used = np.zeros(pool)
        for at, (size, *uses) in enumerate(specs):
            if min(uses) <= step <= max(uses):
                used[np.arange(size) + offsets[str(at)]] += 1
        assert used.max() <= 1


def test_a_chain_needs_only_two_buffers():
    assert share(dict.fromkeys("abcde", 10), ["ab", "bc", "cd", "de"])[1] == 20


def small_graph():
    random, graph = np.random.default_rng(0), GraphBuilder()
    columns = graph.op("Transpose", graph.input("x", ["N", 10]))
    spread = graph.op("Gather", columns, np.arange(40)[None] % 10, axis=0)
    scaled = graph.op("Mul", spread, random.uniform(0.5, 2, (40, 1)))
    weights, bias = random.normal(size=(32, 40)), random.normal(size=(32, 1))
    product = graph.op("Gemm", weights, graph.op("Flatten", scaled, axis=2), bias)
    return graph.finish({"y": (graph.op("Transpose", product), ["N", 32])}).SerializeToString()


def test_operations_are_counted():
    assert onnx_footprint(small_graph()).operations == 40 + 2 * 40 * 32
    assert translate(small_graph()).operations == 40 + 2 * 40 * 32
