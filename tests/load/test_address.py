from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given, strategies as st

from treespec_core.load import LoadError, redact_url
from treespec_core.load.address import Address
from treespec_core.load.identifiers import Naming

passwords = st.text("@:/?#&=% \nZ", max_size=6).map(lambda marks: "Q".join(["", *marks, ""]))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:secret@db:5432/x", "postgresql://ann:***@db:5432/x"),
        ("postgresql://ann:se@c/r:et@db/x", "postgresql://ann:***@db/x"),
        ("postgresql://db/x?password=secret&schema=s", "postgresql://db/x?password=***&schema=s"),
        ("postgresql://a:b@db?sslpassword=c", "postgresql://a:***@db?sslpassword=***"),
        ("postgresql://db:5432/x?password=se@cret", "postgresql://db:***"),
        ("ann:secret@db/x", "ann:***@db/x"),
        ("host=db password=secret", "host=db password=***"),
        ("postgresql://ann@db:5432/x", "postgresql://ann@db:5432/x"),
        ("duckdb:////data/a@b.duckdb", "duckdb:////data/a@b.duckdb"),
    ],
)
def test_redact_url(url, shown):
    assert redact_url(url) == shown


@given(passwords, st.sampled_from(["x://ann:{}@db:1/d", "x://ann@db:1/d?password={}"]))
def test_no_part_of_an_unescaped_password_is_shown_or_taken_for_a_host(password, form):
    url = form.format(password)
    assert "Q" not in redact_url(url)
    with suppress(LoadError):
        assert "Q" not in repr(Address.parse(url))


@given(passwords)
def test_an_escaped_password_arrives_whole(password):
    assert Address.parse(f"x://ann:{quote(password, safe='')}@db/d").password == password


@pytest.mark.parametrize("url", ["password=secret", "x://ann:secret@/1@db", "x://db?a=1&secret"])
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(LoadError) as refusal:
        Address.parse(url)
    assert "secret" not in str(refusal.value)


@given(st.lists(st.text("aAñ\0 ", max_size=14), unique=True))
def test_fitted_names_fit_and_stay_apart(names):
    fitted = Naming(reserved=frozenset({"a"}), max_bytes=12, fold=str.lower).fit(names).values()
    assert len({name.lower() for name in fitted} - {"a"}) == len(names)
    assert all(name.strip() and "\0" not in name and len(name.encode()) <= 12 for name in fitted)
