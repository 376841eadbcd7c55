from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

import pytest

from treespec_core.pipeline import ParamSpec, PipelineError
from treespec_core.pipeline.params import Text, bind_params, split_params


class Client:
    pass


@dataclass
class Window:
    days: int


def bind(*declared, **values):
    return bind_params({param.name: param for param in declared}, values)


def test_defaults_are_applied():
    declared = ParamSpec("a", int, 1), ParamSpec("b", int, 2), ParamSpec("c", date, None)
    assert bind(*declared, b=0) == {"a": 1, "b": 0, "c": None}


def test_every_problem_is_listed_at_once():
    with pytest.raises(PipelineError) as refusal:
        bind(ParamSpec("min_age", int, 1), ParamSpec("town"), min_age="1", min_aeg=3)
    assert str(refusal.value).splitlines() == [
        "unknown parameter 'min_aeg'; did you mean 'min_age'?",
        "parameter 'min_age' must be int, not '1'",
        "parameter 'town' is required and has no value",
    ]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (int, True),
        (int, 1.0),
        (int, None),
        (str, 1),
        (bool, 1),
        (Decimal, 0.1),
        (date, "2024-01-01"),
        (list[int], [1, "2"]),
        (Literal["a"], "b"),
        (Client, Window(1)),
    ],
)
def test_a_value_of_another_type_is_refused(kind, value):
    with pytest.raises(PipelineError, match="'n' must be"):
        bind(ParamSpec("n", kind), n=value)


@pytest.mark.parametrize(
    ("kind", "value", "result"),
    [
        (float, 1, float),
        (Decimal, 1, Decimal),
        (Client, Client(), Client),
        (Window, Window(1), Window),
    ],
)
def test_a_value_arrives_in_its_type(kind, value, result):
    assert type(bind(ParamSpec("n", kind), n=value)["n"]) is result


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (int, "-18", -18),
        (int | None, "18", 18),
        (float, "1e3", 1000.0),
        (bool, "false", False),
        (Decimal, "0.10", Decimal("0.10")),
        (date, "2024-02-29", date(2024, 2, 29)),
        (str, "a=b, 'c'", "a=b, 'c'"),
        (str, "", ""),
        (object, "007", "007"),
        (Literal["1mo", "1y"], "1y", "1y"),
        (list[str], '["8", "9"]', ["8", "9"]),
        (list[date] | None, '["2024-02-29"]', [date(2024, 2, 29)]),
        (Window, '{"days": 3}', Window(3)),
    ],
)
def test_text_is_parsed_by_type(kind, text, value):
    parsed = bind(ParamSpec("n", kind), **split_params([f"n={text}"]))["n"]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("kind", "text"),
    [(int, "1.5"), (bool, "maybe"), (Decimal, "NaN"), (list[int], "1,2"), (Client, "x")],
)
def test_text_that_does_not_fit_is_refused(kind, text):
    with pytest.raises(PipelineError, match="'n' must be"):
        bind(ParamSpec("n", kind), **split_params([f"n={text}"]))


@pytest.mark.parametrize(
    ("arguments", "message"), [(["n"], "name=value"), (["n=1", "n=2"], "given twice")]
)
def test_wrong_assignments_are_refused(arguments, message):
    with pytest.raises(PipelineError, match=message):
        split_params(arguments)


def test_a_rule_refuses_by_returning_false():
    age = ParamSpec("age", int, 1, "years, 0 or more", validate=lambda years: years >= 0)
    assert bind(age, age=0) == {"age": 0}
    with pytest.raises(PipelineError, match="'age' cannot be -1: years, 0 or more"):
        bind(age, age=-1)


def test_a_rule_refuses_by_raising():
    def even(number):
        if number % 2:
            raise ValueError("it is odd")

    assert bind(ParamSpec("n", int, validate=even), n=2) == {"n": 2}
    with pytest.raises(PipelineError, match="'n' cannot be 3: it is odd"):
        bind(ParamSpec("n", int, validate=even), n=3)


def test_a_wrong_default_is_refused_where_it_is_declared():
    with pytest.raises(PipelineError, match="'n' must be int, not 'x'"):
        ParamSpec("n", int, "x")


@pytest.mark.parametrize("kind", [date, datetime])
@pytest.mark.parametrize("text", ["0", "2024", "86400"])
def test_a_bare_number_is_not_a_date(kind, text):
    with pytest.raises(PipelineError, match="'since' must be date"):
        ParamSpec("since", kind).check(Text(text))


def test_a_default_in_place_of_the_type_is_refused():
    with pytest.raises(PipelineError, match="needs a type such as int before its default, not 18"):
        ParamSpec("min_age", 18)


@pytest.mark.parametrize(("value", "reason"), [(1, "too few"), ("a", "'<' not supported")])
def test_a_rule_can_give_its_reason(value, reason):
    param = ParamSpec("n", validate=lambda n: "too few" if n < 5 else None)
    assert param.check(5) == 5
    with pytest.raises(PipelineError, match=reason):
        param.check(value)
