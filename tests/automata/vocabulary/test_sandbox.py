import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError

from edge_automata.vocabulary import sandbox
from edge_automata.vocabulary.sandbox import BoundedEnvironment

MESSAGES = [{"role": "system", "content": " Be\nbrief "}, {"role": "user", "content": "9876543210"}]
ORDINARY = """
{%- macro line(m, end='.') %}{{ m.role|upper ~ ': ' + m['content']|trim }}{{ end }}{% endmacro %}
{%- set ns = namespace(n=0, text='') %}
{%- for m in messages[::-1] if m.role in ('user', 'system') %}
{{- line(m) }} {{ loop.index0 % 2 }} {{ loop.last }} {{ loop.length * 2 ** 3 }}
{%- set ns.text = ns.text + m.content.replace('B', 'b').split('\\n')[-1] %}
{%- else %}none{% endfor %}
{%- for key, value in {'a': [1, 2]}.items() %}{{ key }}={{ value|tojson(indent=2) }}{% endfor %}
{%- set a, b = 1, 2.55 %}{% set block | trim %} {{ a }} {{ b|round(1) }} {% endset %}
{{ ns.text|indent(4) }} {{ block }} {{ messages|map(attribute='role')|join(', ') }} {{ '-' * 3 }}
{{ '{}: {}'.format(a, messages[1].content) }} {{ '%s!' % messages[1].content }} {{ absent }}
{{ messages|selectattr('role', 'eq', 'user')|first }} {{ absent|default('x') }} {{ absent|length }}
{% filter upper %}{{ ', '.join(messages|map(attribute='role')) }}{% endfilter %}
"""
DOUBLING = "{%% set n = namespace(v='ab') %%}{%% for _ in range(99) %%}%s{%% endfor %%}{{ n.v }}"
HUGE = "1000000000000"
ENDLESS = [
    "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
    "{% macro f(n) %}{% if n and f(n - 1) == f(n - 1) %}{% endif %}{% endmacro %}{{ f(60) }}",
    DOUBLING % "{% set n.v = n.v ~ n.v %}",
    DOUBLING % "{% set n.v = n.v + n.v %}",
    DOUBLING % "{% set n.v = [n.v, n.v] %}",
    DOUBLING % "{% set n.v = dict(a=n.v, b=n.v) %}",
    DOUBLING % "{% set v %}{{ n.v }}{{ n.v }}{% endset %}{% set n.v = v %}",
    DOUBLING % "{% set n.v = n.v.replace('', n.v) %}",
    DOUBLING % "{% set n.v = n.v|join(n.v) %}",
    "{{ 9 ** (9 ** 99) }}",
    *(
        "{{ " + expression.replace("N", HUGE) + " }}"
        for expression in [
            "'a' * N",
            "N * [1]",
            "'a'|center(N)",
            "'a'.ljust(N)",
            "['a']|map('indent', N)|list",
            "[1]|tojson(indent=N)",
            "[1]|batch(N, 0)|list",
            "1|round(N, 'ceil')",
            "'%Nd' % 1",
            "'%*d'|format(N, 1)",
            "'{:>{}}'.format(1, N)",
        ]
    ),
    "{{ ''.__class__.__mro__ }}",
    "{{ messages.append(1) }}",
    " " * 300_000,
]


def render(environment, source):
    return environment().from_string(source).render(messages=MESSAGES)


def test_an_ordinary_template_renders_as_in_jinja():
    assert render(BoundedEnvironment, ORDINARY) == render(ImmutableSandboxedEnvironment, ORDINARY)


@pytest.mark.parametrize("source", ENDLESS, ids=lambda source: source[-60:].strip())
def test_a_template_without_bounds_is_stopped(source, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_CHARACTERS", 1 << 18)
    with pytest.raises(SecurityError):
        render(BoundedEnvironment, source)


def test_a_slow_template_is_stopped(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.01)
    with pytest.raises(SecurityError, match="seconds"):
        render(BoundedEnvironment, ENDLESS[0])
