"""From an upload to a look at its table."""

from pydantic_core import to_json

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, parse_options
from rbfcast_service.compute.intake.fields import of_query
from rbfcast_service.compute.intake.raw_request import RawRequest, with_charset
from rbfcast_service.schemas.text import encodable


def preview(raw_request: RawRequest, limits: Limits) -> bytes:
    """Return the JSON of an uploaded file's preview."""
    from rbfcast.reading import preview

    if not raw_request.body or raw_request.content_type.lower().startswith("multipart/"):
        raise InputError("a preview takes the file itself as the body, as in --data-binary @data.csv")
    fit_options, read_options = parse_options(with_charset(of_query(raw_request.query), raw_request.charset))
    return to_json(encodable(preview.preview(raw_request.body, read_options, limits, fit_options.horizon)))
