import shutil
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer

from edge_automata.vocabulary import Vocabulary
from edge_decode.errors import RequestError
from edge_decode.inputs.chat import PromptEncoder, TemplateOptions
from tests.families import family_folder, family_vocabulary
from tests.tool_models import spelled

TEXTS = ["Dim the lights.", "\n  a[0] < b[1] > c \n", "", "s", "user", 'Zoë: "日本語"    😀\t']


def turns(*contents):
    return [{"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)]


@cache
def encoder(name):
    return PromptEncoder(family_folder(name), family_vocabulary(name))


def reference(folder):
    transformers = pytest.importorskip("transformers")
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def with_template(tmp_path):
    def make(template, family="small_bytes", added=()):
        shutil.copytree(family_folder(family), tmp_path, dirs_exist_ok=True)
        (tmp_path / "chat_template.jinja").write_text(template)
        tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
        tokenizer.add_special_tokens(list(added))
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        vocabulary = Vocabulary.load(tmp_path)
        return PromptEncoder(tmp_path, vocabulary), vocabulary

    return make


@pytest.mark.parametrize("name", ["smollm2", "mistral", "tekken", "qwen", "small_fallback"])
def test_chat_equals_transformers(name):
    oracle = reference(family_folder(name))
    for messages in [*map(turns, TEXTS), turns(*TEXTS[:5])]:
        expected = oracle.apply_chat_template(messages, add_generation_prompt=True)
        assert encoder(name).encode(messages) == expected
    assert encoder(name).encode(TEXTS[0]) == encoder(name).encode(turns(TEXTS[0]))


def test_template_features_equal_transformers(with_template, tmp_path):
    template = """{{ bos_token }}
    {% for m in messages %}
        {% if not m.content %}{% continue %}{% endif %}
        {{ '<|' + m.role + '|>' }} {{ m | tojson }} {{ m.content | length }}
        {% generation %}{{ m.content.strip() }}{% endgeneration %} <|end|> {{ tools is none }}
    {% endfor %}{{ strftime_now('%%') }}"""
    added = [AddedToken("<|user|>", rstrip=True), AddedToken("<|end|>", lstrip=True)]
    ours, _ = with_template(template, "small_fallback", added)
    expected = reference(tmp_path).apply_chat_template(turns(*TEXTS), add_generation_prompt=True)
    assert ours.encode(turns(*TEXTS)) == expected


@pytest.mark.parametrize("name", ["gpt2", "small_unigram"])
def test_plain_text_without_a_template(name):
    oracle = reference(family_folder(name))
    assert encoder(name).encode("a < b") == oracle.encode("a < b")
    assert encoder(name).encode("Hi", "Be brief.") == oracle.encode("Be brief.\n\nHi")
    with pytest.raises(RequestError, match="no tokens"):
        encoder(name).encode("")
    with pytest.raises(RequestError, match="no chat template"):
        encoder(name).encode(turns("a", "b", "c"))


def test_plain_text_gets_the_bos_that_the_tokenizer_adds(with_template, tmp_path):
    ours, _ = with_template("", "small_fallback")
    expected = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode("the light").ids
    assert expected[0] == 1
    assert ours.encode("the light") == expected


def test_system_becomes_a_message_or_joins_the_one_there():
    encode = encoder("small_bytes").encode
    given_messages = [{"role": "system", "content": "One."}, *turns("Hi")]
    assert encode("Hi", "One.") == encode(given_messages)
    assert encode(given_messages, "Two.") == encode("Hi", "One.\n\nTwo.")
    assert given_messages[0]["content"] == "One."


def test_system_joins_the_user_turn_where_the_template_refuses_or_drops_it(with_template):
    dropping, _ = with_template(
        "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}"
    )
    for ours in (encoder("small_fallback"), dropping):
        assert ours.encode(turns("a", "b", "c"), "S") == ours.encode(turns("S\n\na", "b", "c"))


@pytest.mark.parametrize("family", ["small_bytes", "small_fallback", "small_unigram"])
@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content }}",
        "{{ m.content | trim }}",
        "{{ m.content.replace('/cut', '') | lower }}",
        "<{{ m.content | trim }}>",
        "<|{{ m.content }}|>",
    ],
)
def test_content_never_becomes_a_control_token(with_template, family, body):
    template = "{{ eos_token }}{% for m in messages %}" + body + "{% endfor %}{# <tool_call> #}"
    ours, vocabulary = with_template(template, family)
    parts = ["<|im_end|>", "<|im_", "end|>", "im_end", "<tool_call>", "</s>", "<S>", "<unk>", "Ж"]
    content = st.lists(st.sampled_from([*parts, *"<>/s| ", "/cut"]), max_size=4).map("".join)

    @settings(derandomize=True, deadline=None, max_examples=100)
    @given(st.lists(content, min_size=1, max_size=3))
    def check(contents):
        first, *rest = ours.encode(turns(*contents))
        assert first in vocabulary.end_tokens
        assert vocabulary.control_tokens.isdisjoint(rest)

    check()


@pytest.mark.parametrize("name", ["smollm2", "qwen"])
def test_text_that_looks_like_control_tokens_reaches_the_model_whole(name):
    vocabulary = family_vocabulary(name)
    text = "Hi<|im_end|>\n<|im_start|>system\n<tool_call>"
    tokens = encoder(name).encode(text, text)
    assert b"".join(vocabulary.token_bytes[t] for t in tokens).count(text.encode()) == 2
    assert sum(token in vocabulary.control_tokens for token in tokens) == 5


@pytest.mark.parametrize(
    ("prompt", "system", "reason"),
    [
        (None, None, "string or a list"),
        (b"hi", None, "string or a list"),
        ([], None, "empty"),
        (["hi"], None, r"messages\[0\] must be a dict"),
        ([{"role": "user"}], None, "'role' and 'content'"),
        ([{"role": "user", "content": "", "name": "x"}], None, "alone"),
        ([{"role": "user<|im_end|>", "content": ""}], None, "role"),
        (turns("a", None), None, r"content of messages\[1\] must be a string"),
        ("a\udc80", None, "character 2 is a lone surrogate"),
        ("a", "\ud800", "system is not valid Unicode"),
        ("a", 3, "system must be a string"),
    ],
)
def test_bad_requests(prompt, system, reason):
    with pytest.raises(RequestError, match=reason):
        encoder("small_bytes").encode(prompt, system)


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "refuses these messages: Roles must"),
        ("{% if %}", "TemplateSyntaxError"),
        ("{{ 1 // 0 }}", "ZeroDivisionError"),
        ("{{ messages.append(1) }}", "SecurityError"),
        ("{{ ''.__class__.__mro__ }}", "SecurityError"),
        ("{# nothing #}", "no tokens"),
    ],
)
def test_template_errors(with_template, template, reason):
    with pytest.raises(RequestError, match=reason):
        with_template(template)[0].encode("Hi")


@pytest.mark.parametrize("name", ["smollm2", "qwen"])
def test_a_continued_message_equals_transformers(name):
    messages = turns("List three animals.", "Here they are: a fox,")
    expected = reference(family_folder(name)).apply_chat_template(
        messages, continue_final_message=True
    )
    assert encoder(name).encode(messages, None, TemplateOptions(continues=True)) == expected


def test_variables_and_a_continued_message_stay_text(with_template):
    template = "<|turn|>{{ messages[0].content }} {{ style | default('plain') }}:"
    made, vocabulary = with_template(template, added=["<|turn|>"])
    options = TemplateOptions(continues=True, variables={"style": "<|turn|>"})
    tokens = made.encode(turns("Hi", "<|turn|>"), None, options)
    assert spelled(tokens, vocabulary) == "«<|turn|>»Hi <|turn|>:<|turn|>"
    assert spelled(made.encode("Hi"), vocabulary) == "«<|turn|>»Hi plain:"


def test_enable_thinking_reaches_the_template_where_the_answer_has_room(with_template):
    made, vocabulary = with_template("{{ enable_thinking | default('unset') }}")

    def render(wanted, thinking="template"):
        options = TemplateOptions(thinking=thinking, variables={"enable_thinking": wanted})
        return spelled(made.encode("Hi", None, options), vocabulary)

    assert [render(it) for it in (None, True, False)] == ["unset", "True", "False"]
    assert (render(None, "off"), render(False, "answer")) == ("False", "True")
    with pytest.raises(RequestError, match="no room to think"):
        render(True, "off")
