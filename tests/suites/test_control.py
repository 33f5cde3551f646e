import pytest

from leaktrace.record.collector.stacks.control import headers_of

SOURCE = """
for name in names:
    @functools.lru_cache(maxsize=3)
    def load(
        key,
    ):
        if verbose:
            print(key)
        one()
        if key in table:
            # a comment
            return table[key]
        while more():
            if ready:
                two()
            else:
                three()
        four()

def fetch():
    try:
        return cache[key]
    except KeyError:
        pass
    five()
""".splitlines()
CACHED, ASKED = "@functools.lru_cache", "if key in table:"


@pytest.mark.parametrize(
    ("call", "headers"),
    [
        ("one", [CACHED]),
        ("two", [CACHED, ASKED, "while more():", "if ready:"]),
        ("three", [CACHED, ASKED, "while more():", "if ready:"]),
        ("four", [CACHED, ASKED]),
        ("five", ["try: return cache[key]"]),
    ],
)
def test_what_stands_before_a_line(call, headers):
    assert headers_of(SOURCE, [line.strip() for line in SOURCE].index(f"{call}()") + 1) == headers
