import json

import pytest

from rbfcast.core.errors import InputError
from rbfcast_service.compute.intake.json_bodies import decode_object


@pytest.mark.parametrize(
    "body",
    [
        '{"series": {"a": [0.1, -0.0, 1e-320, 1e999, 123456789012345678901234567890], "b": [null, true, 1.0]}}',
        '{"name": "a\\": b", "timestamps": [":"]}',
        '{"series": [{"a": 1}, {"a": 2}]}',
        '{"name": "\\ud800"}',
        '\ufeff{"name": "Köln"}',
    ],
)
def test_a_body_is_read_as_the_standard_parser_reads_it(body):
    assert repr(decode_object(body.encode())) == repr(json.loads(body.encode()))


@pytest.mark.parametrize(
    "body",
    [
        '{"a": 1, "a"\n: 2}',
        '{"a": 1, "\\u0061": 2}',
        '{"series": {"a": [1], "a": [2]}}',
        '{"series": [{"a": 1, "a": 2}]}',
        '{"name": "\\"", "a": {"b": 1}, "a": {"b": 1}}',
    ],
)
def test_a_repeated_key_is_refused_wherever_it_is(body):
    with pytest.raises(InputError, match="'a' twice"):
        decode_object(body.encode())
