"""How an error message quotes the value that it refuses."""


def shown(value: object) -> str:
    try:
        return f"{value!r:.80}"
    except ValueError:  # Python writes no integer of thousands of digits
        return "(a number too long to show)"
