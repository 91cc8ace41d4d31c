"""From a request's bytes to checked input. The API imports these modules too, so they load the numerics late."""
