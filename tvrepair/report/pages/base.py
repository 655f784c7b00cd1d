"""What every kind of page hands to the shared frame."""

from tvrepair.errors import InputError

Page = tuple[str, dict[str, object]]  # the name of a template, and its variables


def check_type(option: str, value: object, wanted: type, origin: str) -> None:
    if value is not None and not isinstance(value, wanted):
        raise InputError(
            f"`{option}` must be a {wanted.__name__}; got {type(value).__name__}. Use {origin}."
        )


def check_same(option: str, is_same: bool) -> None:
    """Refuse evidence about something else, which would pass for the subject's own."""
    if not is_same:
        raise InputError(
            f"`{option}` is about other groups, another constraint or another model than the "
            "subject of this report. Measure it with the subject's own settings."
        )
