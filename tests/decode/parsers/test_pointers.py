import pytest

from edge_decode.parsers.pointers import find_pointer


@pytest.mark.parametrize(
    ("marked", "pointer"),
    [
        ("|1", ""),
        ('"a|"', ""),
        ('{|"a": 1}', ""),
        ('{"a|": 1}', ""),
        ('{"a": |1}', "/a"),
        ('{"a": 15|}', "/a"),
        ('{"a": true|}', ""),
        ('{"a": "x|"}', "/a"),
        ('{"a": "x"|}', ""),
        ('{"a": "}\\"", "b": [|]}', "/b"),
        ('{"b": [|1]}', "/b/0"),
        ('{"b": ["é", "x|"]}', "/b/1"),
        ('{"b": [{}, {}|]}', "/b"),
        ('{"b": [{"c": 1,| "d": 2}]}', "/b/0"),
        ('{"a/b~": {"": "|"}}', "/a~1b~0/"),
        ('{"a": []}|', ""),
    ],
)
def test_the_open_value_is_named(marked, pointer):
    document = marked.encode()
    assert find_pointer(document.replace(b"|", b""), document.index(b"|")) == pointer
